#pragma once

#include <cstring>
#include <string>

#include "client/fabric/base/clock.h"
#include "client/fabric/base/failure.h"

namespace convene::fabric {

// Checks the name of a fabric, a region or a server.
std::string_view checked_name(const char* name, std::string_view what);

// Throws if `flags` has a bit that `known` lacks, which may mean something to a later version.
void check_flags(unsigned flags, unsigned known);

// A fabric's options, checked and with their defaults filled in.
struct Settings {
  explicit Settings(const convene_fabric_options_t& options);
  ~Settings() { explicit_bzero(secret.data(), secret.size()); }

  bool connect_all, manual;
  std::string name, devices, transports;
  uint32_t workers, handler_threads, batch, queue_depth;
  Nanos spin, silence, setup;
  std::string secret;
  void* cuda_context;
  void (*on_worker)(uint32_t, void*);
  void* arg;
};

}  // namespace convene::fabric
