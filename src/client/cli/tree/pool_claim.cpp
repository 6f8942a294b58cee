#include "client/cli/tree/pool_claim.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/os/run_directory.h"

namespace convene {
namespace {

// Any user can bind any abstract address, but must not be able to keep a pool from starting.
bool is_held_by_another_user(const std::string& address) {
  const Fd holder = connect_to_unix_socket(address, SOCK_NONBLOCK);
  ucred credentials{};
  socklen_t size = sizeof credentials;
  return holder && getsockopt(holder.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
         credentials.uid != geteuid();
}

}  // namespace

// An abstract socket, because a lock file would stay behind if this process were killed.
Fd claim_pool_name(std::string_view name) {
  const std::string address = '\0' + fmt::format("convene-{}-up-{}", geteuid(), name);
  Fd claim = listen_on_unix_socket(address);
  if (!claim && errno == EADDRINUSE && !is_held_by_another_user(address)) {
    fail("another `convene up` is starting pool {}", name);
  }
  return claim;
}

}  // namespace convene
