#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "client/fabric/base/failure.h"

namespace convene::fabric {

// [ucx://]HOST[:PORT[-LAST]], with an IPv6 address in brackets.
struct Url {
  static Url parse(std::string_view text);

  std::string host;
  uint16_t first_port = 0, last_port = 0;
};

// An IPv4 address of this host or another, in host byte order.
struct Interface {
  // Those of this host that are up.
  static std::vector<Interface> list();
  bool is_loopback() const { return address >> 24 == 127; }

  std::string name;
  uint32_t address = 0, mask = 0;
};

class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr_storage& storage) : storage_(storage) {}
  SocketAddress(const Interface& interface, uint16_t port);
  // An empty host is any address.
  static SocketAddress resolve(const std::string& host, uint16_t port);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const;
  bool is_any() const;
  uint16_t port() const;
  SocketAddress with_port(uint16_t port) const;
  std::string url() const;

 private:
  std::string host() const;

  sockaddr_storage storage_{};
};

}  // namespace convene::fabric
