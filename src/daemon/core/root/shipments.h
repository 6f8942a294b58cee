#pragma once

#include <map>
#include <set>

#include "common/wire/ship_messages.h"
#include "daemon/core/context.h"

namespace convene::core {

// Decides when the files of --ship may go: once their uploader has gone and their run has ended.
class Shipments {
 public:
  explicit Shipments(Context& context) : context_(context) {}

  void on_upload(const wire::FromClient& request);
  void on_client_gone(wire::ClientId client);
  // For a run. Both ignore an id of 0.
  void hold(std::uint64_t id);
  void release(std::uint64_t id);

 private:
  Context& context_;
  std::map<wire::ClientId, std::uint64_t> uploaders_;
  std::multiset<std::uint64_t> holds_;
};

}  // namespace convene::core
