#pragma once

#include <optional>
#include <vector>

#include "client/fabric/wire/url.h"

namespace convene::fabric {

// The transports that UCX has in a process.
struct Transports {
  // What to listen on: the one interface that was chosen, or else all.
  SocketAddress any_address() const { return {tcp.size() == 1 ? tcp[0] : Interface(), 0}; }
  bool shared_memory = false, rdma = false;
  std::vector<Interface> tcp;
};

// What a rank publishes about its fabric.
struct Contact {
  struct Worker {
    std::string address;
    uint16_t port = 0;  // of its listener, or 0
  };

  std::string encode() const;
  static Contact decode(std::string_view bytes);

  std::string host;
  Transports transports;
  std::vector<Worker> workers;
};

// Where to connect if the two ranks share only TCP; otherwise nothing, and the worker's address
// serves. An endpoint made from that address is not safe over TCP: UCX shares its socket with the
// opposite direction, and closing it in mid-message corrupts the stream and then UCX's heap.
// An endpoint made through a listener has its own socket.
std::optional<SocketAddress> socket_route(const Contact& from, const Contact& to, uint16_t port);

}  // namespace convene::fabric
