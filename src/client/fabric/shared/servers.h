#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "client/fabric/wire/url.h"

namespace convene::fabric {

// The servers that this process has connected to, by peer number. Thread-safe.
class Servers {
 public:
  struct Server {
    std::string host;
    SocketAddress address;
  };

  // The same address gives the same peer.
  convene_peer_t add(const Server& server) {
    const std::lock_guard lock(mutex_);
    const auto next = static_cast<convene_peer_t>(CONVENE_FIRST_CONNECTION + servers_.size());
    const auto [entry, is_new] = peers_.emplace(server.address.url(), next);
    if (is_new) servers_.push_back(server);
    return entry->second;
  }
  const Server* find(convene_peer_t peer) const {
    const std::lock_guard lock(mutex_);
    const size_t index = peer - CONVENE_FIRST_CONNECTION;
    return index < servers_.size() ? &servers_[index] : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::deque<Server> servers_;
  std::map<std::string, convene_peer_t> peers_;
};

}  // namespace convene::fabric
