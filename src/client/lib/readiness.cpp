#include "client/lib/readiness.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/error.h"

namespace convene::client {

int Readiness::fd(int socket) {
  if (epoll_) return epoll_.get();
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  Fd bell(eventfd(unseen_ > 0 ? 1 : 0, EFD_CLOEXEC | EFD_NONBLOCK));
  const auto watch = [&](int source) {
    epoll_event event{.events = EPOLLIN};
    return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, source, &event) == 0;
  };
  if (!epoll || !bell || !watch(bell.get()) || (socket >= 0 && !watch(socket))) {
    fail_errno("cannot make a descriptor to poll");
  }
  epoll_ = std::move(epoll);
  bell_ = std::move(bell);
  return epoll_.get();
}

void Readiness::forget_socket(int socket) {
  if (epoll_) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
}

void Readiness::add_unseen() {
  ++unseen_;
  if (bell_) eventfd_write(bell_.get(), 1);
}

void Readiness::remove_unseen() {
  eventfd_t rings = 0;
  if (--unseen_ == 0 && bell_) eventfd_read(bell_.get(), &rings);
}

void Readiness::close() {
  epoll_.reset();
  bell_.reset();
}

}  // namespace convene::client
