#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "client/fabric/basics.h"

namespace convene::fabric {

// [ucx://]HOST[:PORT[-LAST]], with an IPv6 address in brackets.
struct Url {
  static Url parse(std::string_view text);

  std::string host;
  uint16_t first_port = 0, last_port = 0;
};

class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr_storage& storage) : storage_(storage) {}
  // An empty host is any address.
  static SocketAddress resolve(const std::string& host, uint16_t port);
  // The IPv4 address of a network interface. With no name, of the first that leads off this host.
  static std::optional<SocketAddress> of_interface(std::string_view name);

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
