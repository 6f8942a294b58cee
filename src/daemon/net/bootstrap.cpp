#include "daemon/net/bootstrap.h"

#include <poll.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/net/cipher.h"

namespace convene::net {
namespace {

constexpr std::string_view kMarker = "convene-bootstrap-1 ";

}  // namespace

std::string Bootstrap::to_line() const {
  return std::string(kMarker) + to_hex(wire::encode(*this)) + '\n';
}

std::optional<Bootstrap> await_bootstrap(int fd, int patience) {
  std::string text;
  std::size_t start = std::string::npos;
  while (start == std::string::npos || text.find('\n', start) == std::string::npos) {
    char chunk[4096];
    pollfd input{fd, POLLIN, 0};
    const bool may_read = text.size() < limits::kMiB && poll(&input, 1, patience) > 0;
    const ssize_t got = may_read ? read(fd, chunk, sizeof chunk) : 0;
    if (got <= 0) return std::nullopt;
    text.append(chunk, got);
    start = text.find(kMarker);
  }
  const auto bytes =
      from_hex(trim(split(std::string_view(text).substr(start + kMarker.size()), '\n').front()));
  if (!bytes) fail("the bootstrap line is damaged");
  auto bootstrap = wire::decode<Bootstrap>(Bytes(*bytes));
  if (bootstrap.secret.size() != kSecretSize) fail("the bootstrap line has no secret");
  return bootstrap;
}

Bootstrap read_bootstrap(int fd) {
  constexpr int kPatience = 60000;
  const std::optional<Bootstrap> bootstrap = await_bootstrap(fd, kPatience);
  if (!bootstrap) {
    fail("no bootstrap line came on standard input; does a shell start-up file read it?");
  }
  return *bootstrap;
}

}  // namespace convene::net
