#include "client/fabric/wire/url.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cstring>
#include <memory>

#include "common/base/text.h"

namespace convene::fabric {
namespace {

constexpr std::string_view kScheme = "ucx://";

[[noreturn]] void reject(std::string_view url, std::string_view why) {
  throw Failure(CONVENE_ERR_INVALID, "'{}' is not a URL such as ucx://node1:7000: {}",
                printable(url), why);
}

uint16_t parse_port(std::string_view url, std::string_view digits) {
  const auto port = parse_number<uint16_t>(digits);
  if (!port) reject(url, "a port is from 0 to 65535");
  return *port;
}

SocketAddress copy_of(const sockaddr* address, size_t size) {
  sockaddr_storage storage{};
  std::memcpy(&storage, address, size);
  return SocketAddress(storage);
}

}  // namespace

Url Url::parse(std::string_view text) {
  // A URL read from a file ends with a newline, and one from a browser with a slash.
  text = trim(text);
  std::string_view rest = text.substr(text.starts_with(kScheme) ? kScheme.size() : 0);
  if (rest.find("://") != rest.npos) reject(text, "the scheme is not ucx");
  if (rest.ends_with('/')) rest.remove_suffix(1);

  const bool bracketed = rest.starts_with('[');
  const size_t end = rest.find(bracketed ? ']' : ':');
  if (bracketed && end == rest.npos) reject(text, "the bracket is not closed");
  Url url{.host = std::string(bracketed ? rest.substr(1, end - 1) : rest.substr(0, end))};
  rest.remove_prefix(std::min(bracketed ? end + 1 : end, rest.size()));
  if (rest.empty()) return url;
  if (rest.rfind(':') != 0) reject(text, "one colon comes before the port; put IPv6 in brackets");

  const size_t dash = rest.find('-');
  url.first_port = parse_port(text, rest.substr(0, dash).substr(1));
  url.last_port = dash == rest.npos ? url.first_port : parse_port(text, rest.substr(dash + 1));
  if (url.last_port < url.first_port) reject(text, "the range of ports runs backwards");
  return url;
}

std::vector<Interface> Interface::list() {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(all, freeifaddrs);
  const auto number = [](const sockaddr* generic) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(generic)->sin_addr.s_addr);
  };
  std::vector<Interface> found;
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && (one->ifa_flags & IFF_RUNNING)) {
      found.push_back({one->ifa_name, number(one->ifa_addr), number(one->ifa_netmask)});
    }
  }
  return found;
}

SocketAddress::SocketAddress(const Interface& interface, uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(interface.address)}};
  std::memcpy(&storage_, &address, sizeof address);
}

SocketAddress SocketAddress::resolve(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const char* name = host.empty() || host == "*" ? "0.0.0.0" : host.c_str();
  if (int error = getaddrinfo(name, nullptr, &hints, &found)) {
    throw Failure(CONVENE_ERR_ADDRESS, "cannot resolve '{}': {}", host, gai_strerror(error));
  }
  // IPv4 first, as that is what a server listens on unless told otherwise.
  const addrinfo* best = found;
  while (best != nullptr && best->ai_family != AF_INET) best = best->ai_next;
  if (best == nullptr) best = found;
  const SocketAddress address = copy_of(best->ai_addr, best->ai_addrlen);
  freeaddrinfo(found);
  return address.with_port(port);
}

socklen_t SocketAddress::size() const {
  return storage_.ss_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

bool SocketAddress::is_any() const {
  return host() == "0.0.0.0" || host() == "[::]";
}

// Both families keep the port in the same place.
static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

uint16_t SocketAddress::port() const {
  return ntohs(reinterpret_cast<const sockaddr_in&>(storage_).sin_port);
}

SocketAddress SocketAddress::with_port(uint16_t port) const {
  SocketAddress copy = *this;
  reinterpret_cast<sockaddr_in&>(copy.storage_).sin_port = htons(port);
  return copy;
}

std::string SocketAddress::host() const {
  char text[NI_MAXHOST] = "unknown";
  getnameinfo(get(), size(), text, sizeof text, nullptr, 0, NI_NUMERICHOST);
  return storage_.ss_family == AF_INET6 ? fmt::format("[{}]", text) : text;
}

std::string SocketAddress::url() const {
  return fmt::format("{}{}:{}", kScheme, host(), port());
}

}  // namespace convene::fabric
