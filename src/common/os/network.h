// TCP by numeric address only, so that nothing here waits for a name server.
#pragma once

#include "common/os/fd.h"

namespace convene {

// These leave errno set when they give no descriptor.
Fd listen_on_loopback();  // blocking
Fd listen_on(const std::string& address, std::uint16_t port);
// On the first port of the range that is free. An empty address stands for all.
Fd listen_in_range(const std::string& address, std::uint16_t first, std::uint16_t last);
// Non-blocking: the connection may still be under way.
Fd begin_connecting(const std::string& address, std::uint16_t port);

std::uint16_t local_port(int socket);
std::string local_address(int socket);
std::string peer_address(int socket);
// One that nothing listens on now; 0 if there is none.
std::uint16_t find_free_port();

struct Interface {
  std::string name;
  std::string address;
};
// The addresses at which others might reach this host: IPv4 first, loopback last.
std::vector<Interface> list_interfaces();
// A pattern is a name or a subnet such as 10.1.0.0/16, with ^ before it to leave those out.
std::vector<Interface> choose_interfaces(const std::vector<std::string>& patterns);

}  // namespace convene
