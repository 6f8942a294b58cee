#include "daemon/front/pmix/interpose.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "common/base/error.h"
#include "daemon/front/pmix/imports.h"
#include "daemon/front/pmix/info.h"

namespace convene::pmix {
namespace {

struct Accepted {
  Rank rank;
  ino_t socket;  // libpmix may close the descriptor unseen, and its number be used again
};

struct Handover {
  std::mutex mutex;
  std::deque<std::pair<Fd, Rank>> connections;
  Fd count;                          // readable while there are any, as a listener is
  std::map<int, Accepted> accepted;  // by descriptor
  std::multiset<Rank> finalizing;    // whose hang-ups are to be hidden
  std::function<void(Rank)> on_broken;
  std::atomic<bool> has_read_a_connection = false;
} handover;

[[noreturn]] void fail_for_lack_of(std::string_view call) {
  fail(
      "{} does not call {}() as libpmix 4, 5 and 6 do, so convene cannot host it; "
      "CONVENE_LIBPMIX chooses another",
      PMIx_Get_version(), call);
}

// Only a TCP socket can. The kernel clears the option whenever it likes, so once is not enough.
bool acknowledge_at_once(int fd) {
  const int on = 1;
  return setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on) == 0;
}

ino_t inode_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return status.st_ino;
}

// If its client has finalized, puts a descriptor that is never readable in the connection's place.
bool silence_if_finalized(int connection) {
  const std::lock_guard lock(handover.mutex);
  const auto client = handover.accepted.extract(connection);
  if (!client) return false;
  if (!handover.finalizing.extract(client.mapped().rank)) {
    if (handover.on_broken) handover.on_broken(client.mapped().rank);
    return false;
  }
  const Fd silent(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return dup3(silent.get(), connection, O_CLOEXEC) >= 0;
}

}  // namespace

void check_listener_was_replaced() {
  if (!handover.count) fail_for_lack_of("listen");
}

void check_reads_came_here() {
  if (!handover.has_read_a_connection) fail_for_lack_of("read");
}

void hand_to_libpmix(Fd connection, Rank rank) {
  const std::lock_guard lock(handover.mutex);
  handover.connections.emplace_back(std::move(connection), rank);
  eventfd_write(handover.count.get(), 1);
}

void hide_next_hang_up(Rank rank) {
  const std::lock_guard lock(handover.mutex);
  handover.finalizing.insert(rank);
}

void on_broken_connection(std::function<void(Rank)> handler) {
  const std::lock_guard lock(handover.mutex);
  handover.on_broken = std::move(handler);
}

bool break_connections_of(Rank rank) {
  const std::lock_guard lock(handover.mutex);
  bool found = false;
  for (const auto& [fd, client] : handover.accepted) {
    if (client.rank != rank || inode_of(fd) != client.socket) continue;
    shutdown(fd, SHUT_RDWR);
    found = true;
  }
  return found;
}

// Named by label, so that they do not clash with the fortified wrappers in libc's headers.
#pragma GCC visibility push(default)
int our_listen(int socket, int backlog) __asm__("listen");
int our_accept(int listener, sockaddr* address, socklen_t* size) __asm__("accept");
ssize_t our_read(int fd, void* buffer, std::size_t size) __asm__("read");
#pragma GCC visibility pop

void check_calls_are_bound_here() {
  const auto imports = imports_of_library_at(dlsym(RTLD_NEXT, "PMIx_server_init"));
  for (const auto& [call, ours] : {std::pair("listen", reinterpret_cast<void*>(our_listen)),
                                   {"accept", reinterpret_cast<void*>(our_accept)},
                                   {"read", reinterpret_cast<void*>(our_read)}}) {
    if (!imports.contains(call)) fail_for_lack_of(call);
    if (dlsym(RTLD_DEFAULT, call) != ours)
      fail("convene-pmix was linked without exporting {}()", call);
  }
}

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
  auto [connection, rank] = std::move(handover.connections.front());
  handover.connections.pop_front();
  handover.accepted[connection.get()] = {rank, inode_of(connection.get())};
  getpeername(connection.get(), address, size);
  return connection.release();
}

ssize_t our_read(int fd, void* buffer, std::size_t size) {
  const ssize_t got = syscall(SYS_read, fd, buffer, size);
  const int error = errno;
  const bool is_end = got == 0 ? size > 0 : got < 0 && error == ECONNRESET;
  const bool is_connection = (got > 0 || is_end) && acknowledge_at_once(fd);
  if (is_connection) handover.has_read_a_connection = true;
  const bool is_hidden = is_connection && is_end && silence_if_finalized(fd);
  errno = is_hidden ? EAGAIN : error;
  return is_hidden ? -1 : got;
}

}  // namespace convene::pmix
