#include "common/io/listener.h"

#include <sys/socket.h>

#include <cerrno>

namespace convene::io {

Listener::Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_connection,
                   std::function<void(int)> on_shortage)
    : socket_(std::move(socket)),
      on_connection_(std::move(on_connection)),
      on_shortage_(std::move(on_shortage)),
      readable_(loop, socket_.get(), Watch::readable, [this] { accept_some(); }),
      retry_(loop, [this] { readable_.enable(true); }) {}

void Listener::accept_some() {
  constexpr int kPerTurn = 32;
  constexpr Millis kRetryDelay = 100;
  for (int i = 0; i < kPerTurn; ++i) {
    Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection) {
      on_connection_(std::move(connection));
      continue;
    }
    const int error = errno;
    // Linux reports a shortage even when no connection waits, which only the first try rules out.
    if (i == 0 && (error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS)) {
      readable_.enable(false);
      retry_.start(kRetryDelay);
      on_shortage_(error);
    }
    return;
  }
}

}  // namespace convene::io
