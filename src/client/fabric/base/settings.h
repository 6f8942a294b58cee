#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "client/fabric/base/clock.h"
#include "client/fabric/base/failure.h"

namespace convene::fabric {

// Reads a caller's struct of any age: what it lacks is zero.
template <class Struct>
Struct read_struct(const Struct* given) {
  Struct full{};
  if (given == nullptr) return full;
  if (given->struct_size < sizeof given->struct_size) {
    throw Failure(CONVENE_ERR_INVALID, "struct_size is not set");
  }
  std::memcpy(&full, given, std::min(given->struct_size, sizeof full));
  return full;
}

// Checks the name of a fabric, a region or a server.
std::string_view checked_name(const char* name, std::string_view what);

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
