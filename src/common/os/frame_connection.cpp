#include "common/os/frame_connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "common/os/run_directory.h"
#include "common/os/system.h"

namespace convene {

Fd connect_patiently(const std::string& path, Millis patience) {
  const Deadline deadline(patience);
  for (int pause = 1;; pause = std::min(2 * pause, 100)) {
    Fd socket = connect_to_unix_socket(path, SOCK_NONBLOCK);
    if (socket || (errno != EAGAIN && errno != EINTR) || deadline.passed()) return socket;
    poll(nullptr, 0, pause);
  }
}

short FrameConnection::poll_events() const {
  return unsent() > 0 ? POLLIN | POLLOUT : POLLIN;
}

void FrameConnection::write_some() {
  constexpr std::size_t kKeptCapacity = 256 * limits::kKiB;
  if (unsent() == 0) return;
  const ssize_t written = ::send(fd(), &unsent_[sent_], unsent(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (written >= 0) {
    sent_ += written;
  } else if (errno != EAGAIN && errno != EINTR) {
    // What has arrived may say why, so only a read marks the connection closed.
    sent_ = unsent_.size();
    shutdown(fd(), SHUT_RDWR);
  }
  if (sent_ < unsent()) return;
  unsent_.erase(0, std::exchange(sent_, 0));
  if (unsent_.empty() && unsent_.capacity() > kKeptCapacity) unsent_.shrink_to_fit();
}

bool FrameConnection::read_some() {
  constexpr std::size_t kLeastRoom = 4 * limits::kKiB;
  constexpr std::size_t kMostRoom = limits::kMiB;
  if (closed_) return false;
  std::span<char> room = inbox_.room(0);
  if (room.size() < kLeastRoom) room = inbox_.room(room_);
  iovec part{room.data(), room.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  const ssize_t got = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got <= 0) {
    closed_ = got == 0 || (errno != EAGAIN && errno != EINTR);
    return false;
  }
  inbox_.commit(got);
  // A frame that straddles two blocks is copied, so a steady stream gets large ones.
  if (static_cast<std::size_t>(got) >= room_) room_ = std::min(4 * room_, kMostRoom);
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    descriptors_.emplace_back(number);
  } else if ((message.msg_flags & MSG_CTRUNC) != 0) {
    descriptors_.emplace_back();  // keeps the later ones in step with their frames
  }
  return true;
}

std::optional<wire::Frame> FrameConnection::next_frame() {
  std::optional<wire::Frame> frame = wire::parse_frame(inbox_.bytes(), max_frame_);
  if (frame) inbox_.consume(frame->size());
  return frame;
}

Fd FrameConnection::take_descriptor() {
  if (descriptors_.empty()) return {};
  Fd oldest = std::move(descriptors_.front());
  descriptors_.pop_front();
  return oldest;
}

void FrameConnection::exchange(Millis timeout) {
  pollfd wanted{fd(), poll_events(), 0};
  if (poll(&wanted, 1, static_cast<int>(timeout)) <= 0) return;
  write_some();
  if (wanted.revents != POLLOUT) read_some();
}

void FrameConnection::flush() {
  write_some();
  while (unsent() > 0 && !closed_) exchange(kForever);
}

std::optional<wire::Frame> FrameConnection::receive(Millis timeout) {
  const Deadline deadline(timeout);
  for (bool last_try = false;;) {
    std::optional<wire::Frame> frame = next_frame();
    if (frame || closed_ || last_try) return frame;
    last_try = deadline.passed();
    exchange(deadline.remaining());
  }
}

}  // namespace convene
