#include "daemon/front/pmi_stream.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

namespace convene::front {
namespace {

constexpr std::size_t kMostPeeked = 1024;
// Each request that has not been taken costs its sender about 1 KiB, however short it is, and
// poll() calls a socket full at about 50 KiB.
constexpr std::size_t kMostRequestsPeeked = 24;
constexpr int kMostTurns = 256;  // before the loop's other work

bool make_peeks_advance(int socket) {
  const int from_the_start = 0;
  return setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &from_the_start, sizeof from_the_start) == 0;
}

}  // namespace

PmiStream::PmiStream(io::Loop& loop, Fd descriptor, Handlers handlers,
                     std::function<bool()> on_lull)
    : Stream(loop, std::move(descriptor), std::move(handlers), /*on_change=*/true),
      on_lull_(std::move(on_lull)),
      read_more_(loop, [this] { on_readable(); }),
      peeks_(make_peeks_advance(fd())) {}

// Bytes that have been peeked at keep the socket readable, so only news is announced, and all that
// has come must be read.
void PmiStream::on_readable() {
  for (int turn = 0; turn < kMostTurns; ++turn) {
    const bool has_read = read_once() || (is_open() && on_lull_() && read_once());
    if (!has_read || !is_open()) return;
  }
  read_more_.start(0);
}

ssize_t PmiStream::receive(std::span<char> room) {
  if (!peeks_) return Stream::receive(room);
  const ssize_t got = recv(fd(), room.data(), room.size(), MSG_PEEK);
  if (got > 0 && (peeked_ += got) >= kMostPeeked) take_peeked();
  return got;
}

bool PmiStream::read_once() {
  if (!Stream::read_once()) return false;
  // A rank in the middle of a request may be waiting for room to write the rest.
  if (inbox().size() > 0 || replies_since_taking_ >= kMostRequestsPeeked) take_peeked();
  return true;
}

void PmiStream::take_peeked() {
  replies_since_taking_ = 0;
  char taken[4 * kMostPeeked];
  while (peeked_ > 0) {
    const ssize_t got = read(fd(), taken, std::min(peeked_, sizeof taken));
    peeked_ = got > 0 ? peeked_ - got : 0;
  }
}

void PmiStream::send(std::string_view bytes) {
  ++replies_since_taking_;
  if (is_open() && queued() == 0) {
    const ssize_t written = peeks_ ? ::send(fd(), bytes.data(), bytes.size(), 0)
                                   : write(fd(), bytes.data(), bytes.size());
    // What is not written, for whatever reason, is queued and tried again.
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  if (!bytes.empty()) Stream::send(bytes);
}

void PmiStream::stop() {
  read_more_.cancel();
  take_peeked();  // or the rank would see a reset in place of the end
  Stream::stop();
}

}  // namespace convene::front
