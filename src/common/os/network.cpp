#include "common/os/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cerrno>

#include "common/base/text.h"

namespace convene {
namespace {

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }
};

std::optional<Address> parse(const char* text, std::uint16_t port) {
  Address address{.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
  if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1) return address;
  address.v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
  if (inet_pton(AF_INET, text, &address.v4.sin_addr) == 1) return address;
  errno = EINVAL;
  return std::nullopt;
}

std::string to_text(const sockaddr& address) {
  char text[INET6_ADDRSTRLEN] = {};
  if (address.sa_family == AF_INET) {
    return inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in&>(address).sin_addr, text,
                     sizeof text);
  }
  const in6_addr& v6 = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_V4MAPPED(&v6) ? inet_ntop(AF_INET, &v6.s6_addr[12], text, sizeof text)
                                   : inet_ntop(AF_INET6, &v6, text, sizeof text);
}

Fd bind_to(const char* text, std::uint16_t port, int flags) {
  const Address address = parse(text, port).value();
  Fd fd(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (fd && address.any.sa_family == AF_INET6) {
    const int no = 0;
    setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  }
  const int reuses = port != 0;  // or the last job's closed connections would hold it for a minute
  if (fd) setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &reuses, sizeof reuses);
  if (fd && bind(fd.get(), &address.any, address.size()) != 0) return {};
  return fd;
}

Fd bind_everywhere(std::uint16_t port = 0) {
  Fd fd = bind_to("::", port, SOCK_NONBLOCK);
  return fd ? std::move(fd) : bind_to("0.0.0.0", port, SOCK_NONBLOCK);
}

std::string_view bytes_of(const Address& address) {
  if (address.any.sa_family == AF_INET)
    return {reinterpret_cast<const char*>(&address.v4.sin_addr), sizeof(in_addr)};
  return {reinterpret_cast<const char*>(&address.v6.sin6_addr), sizeof(in6_addr)};
}

bool matches(const Interface& interface, std::string_view pattern) {
  const std::size_t slash = pattern.find('/');
  if (slash == std::string_view::npos)
    return pattern == interface.name || pattern == interface.address;
  const auto subnet = parse(std::string(pattern.substr(0, slash)).c_str(), 0);
  const auto bits = parse_number<std::uint32_t>(pattern.substr(slash + 1));
  const Address own = parse(interface.address.c_str(), 0).value();
  if (!subnet || !bits || subnet->any.sa_family != own.any.sa_family) return false;
  const std::string_view a = bytes_of(*subnet), b = bytes_of(own);
  for (std::size_t bit = 0; bit < std::min<std::size_t>(*bits, 8 * a.size()); ++bit) {
    if (((a[bit / 8] ^ b[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

Fd start_listening(Fd fd) {
  if (fd && listen(fd.get(), SOMAXCONN) != 0) return {};
  return fd;
}

Address own_end(int socket) {
  Address address{};
  socklen_t size = sizeof address;
  getsockname(socket, &address.any, &size);
  return address;
}

}  // namespace

Fd listen_on_loopback() {
  return start_listening(bind_to("127.0.0.1", 0, 0));
}

Fd listen_on(const std::string& address, std::uint16_t port) {
  const auto own = parse(address.c_str(), port);
  if (!own) return {};
  Fd fd(socket(own->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd && bind(fd.get(), &own->any, own->size()) != 0) return {};
  return start_listening(std::move(fd));
}

Fd listen_in_range(const std::string& address, std::uint16_t first, std::uint16_t last) {
  for (std::uint16_t port = first;; ++port) {
    Fd fd = start_listening(address.empty() ? bind_everywhere(port)
                                            : bind_to(address.c_str(), port, SOCK_NONBLOCK));
    if (fd || port >= last) return fd;
  }
}

Fd begin_connecting(const std::string& address, std::uint16_t port) {
  const auto target = parse(address.c_str(), port);
  if (!target) return {};
  Fd fd(socket(target->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd && connect(fd.get(), &target->any, target->size()) != 0 && errno != EINPROGRESS) return {};
  return fd;
}

std::uint16_t local_port(int socket) {
  const Address address = own_end(socket);
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

std::string local_address(int socket) {
  return to_text(own_end(socket).any);
}

std::string peer_address(int socket) {
  Address address{.v4 = {.sin_family = AF_INET}};
  socklen_t size = sizeof address;
  getpeername(socket, &address.any, &size);
  return to_text(address.any);
}

std::uint16_t find_free_port() {
  const Fd fd = bind_everywhere();
  return fd ? local_port(fd.get()) : 0;
}

std::vector<Interface> list_interfaces() {
  std::vector<Interface> v4, v6, loopback;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_UP) == 0) continue;
    Interface interface { entry->ifa_name, to_text(*entry->ifa_addr) };
    if (interface.address.starts_with("fe80:")) continue;
    const bool is_loopback = interface.address.starts_with("127.") || interface.address == "::1";
    (is_loopback ? loopback : family == AF_INET ? v4 : v6).push_back(std::move(interface));
  }
  freeifaddrs(list);
  v4.insert(v4.end(), v6.begin(), v6.end());
  v4.insert(v4.end(), loopback.begin(), loopback.end());
  return v4;
}

std::vector<Interface> choose_interfaces(const std::vector<std::string>& patterns) {
  std::vector<Interface> all = list_interfaces();
  std::erase_if(all, [&](const Interface& interface) {
    bool is_named = false, names_any = false;
    for (const std::string_view pattern : patterns) {
      const bool excludes = pattern.starts_with('^');
      if (excludes && matches(interface, pattern.substr(1))) return true;
      names_any = names_any || !excludes;
      is_named = is_named || (!excludes && matches(interface, pattern));
    }
    return names_any && !is_named;
  });
  return all;
}

}  // namespace convene
