#include "daemon/front/pmix/interpose.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <mutex>

namespace convene::pmix {
namespace {

struct Handover {
  std::mutex mutex;
  std::deque<Fd> connections;
  Fd count;  // readable while there are any, as a listener is
} handover;

}  // namespace

bool listener_was_replaced() {
  return static_cast<bool>(handover.count);
}

void hand_to_libpmix(Fd connection) {
  const std::lock_guard lock(handover.mutex);
  handover.connections.push_back(std::move(connection));
  eventfd_write(handover.count.get(), 1);
}

// Named by label, so that they do not clash with the fortified wrappers in libc's headers.
#pragma GCC visibility push(default)
int our_listen(int socket, int backlog) __asm__("listen");
int our_accept(int listener, sockaddr* address, socklen_t* size) __asm__("accept");
ssize_t our_read(int fd, void* buffer, std::size_t size) __asm__("read");
#pragma GCC visibility pop

int our_listen(int socket, int /*backlog*/) {
  handover.count.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE));
  return dup3(handover.count.get(), socket, O_CLOEXEC) < 0 ? -1 : 0;
}

// It cannot fail while the counter is readable, which matters: libpmix 4 and 5 stop listening for
// good after most errors, and not after the same ones.
int our_accept(int listener, sockaddr* address, socklen_t* size) {
  const std::lock_guard lock(handover.mutex);
  eventfd_t one = 0;
  if (eventfd_read(listener, &one) != 0) return -1;
  const int connection = handover.connections.front().release();
  handover.connections.pop_front();
  getpeername(connection, address, size);
  return connection;
}

// The kernel clears TCP_QUICKACK whenever it likes, so once at accept is not enough.
ssize_t our_read(int fd, void* buffer, std::size_t size) {
  const ssize_t got = syscall(SYS_read, fd, buffer, size);
  if (got > 0) {
    const int saved = errno;
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    errno = saved;
  }
  return got;
}

}  // namespace convene::pmix
