#include "common/io/stream.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace convene::io {
namespace {

constexpr std::size_t kLargestRead = 256 * 1024;
constexpr std::size_t kCopiedUpTo = 4096;
constexpr std::size_t kChunkSize = 64 * 1024;
constexpr std::size_t kChunksPerWrite = 64;
constexpr std::size_t kMostPeeked = 1024;
// Each request that has not been taken costs its sender about 1 KiB, however short it is, and
// poll() calls a socket full at about 50 KiB.
constexpr std::size_t kMostRequestsPeeked = 24;
constexpr int kMostTurns = 256;  // of a dialogue, before the loop's other work

bool make_peeks_advance(int socket) {
  const int from_the_start = 0;
  return setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &from_the_start, sizeof from_the_start) == 0;
}

ssize_t send_with_descriptor(int socket, iovec* parts, std::size_t count, int passed) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof passed)] = {};
  msghdr message{.msg_iov = parts,
                 .msg_iovlen = count,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof passed);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &passed, sizeof passed);
  return sendmsg(socket, &message, 0);
}

}  // namespace

Stream::Stream(Loop& loop, Fd fd, Handlers handlers, Style style)
    : fd_(std::move(fd)),
      handlers_(std::move(handlers)),
      is_dialogue_(style == Style::dialogue && make_peeks_advance(fd_.get())),
      readable_(
          loop, fd_.get(), Watch::readable, [this] { on_readable(); }, bool(handlers_.on_bytes),
          is_dialogue_),
      writable_(
          loop, fd_.get(), Watch::writable, [this] { flush(); }, false, is_dialogue_),
      flush_soon_(loop, [this] { flush(); }),
      read_more_(loop, [this] { converse(); }) {}

void Stream::on_readable() {
  if (is_dialogue_) return converse();
  read_once();
}

// Bytes that have been peeked at keep the socket readable, so only news is announced, and all that
// has come must be read.
void Stream::converse() {
  for (int turn = 0; turn < kMostTurns; ++turn) {
    const bool has_read = read_once() || (open_ && handlers_.on_lull() && read_once());
    if (!has_read || !open_) return;
  }
  read_more_.start(0);
}

bool Stream::read_once() {
  const std::span<char> room = inbox_.room(read_size_);
  const ssize_t got = is_dialogue_ ? recv(fd_.get(), room.data(), room.size(), MSG_PEEK)
                                   : read(fd_.get(), room.data(), room.size());
  if (got > 0) {
    // Thousands of quiet peers stay small, and a busy one soon reads in large pieces.
    const auto size = static_cast<std::size_t>(got);
    if (size >= read_size_) read_size_ = std::min(4 * read_size_, kLargestRead);
    if (size < read_size_ / 16) read_size_ = std::max(read_size_ / 2, kSmallestRead);
    inbox_.commit(size);
    if (is_dialogue_) peeked_ += size;
    if (peeked_ >= kMostPeeked) take_peeked();
    handlers_.on_bytes(inbox_);
    // A peer in the middle of a request may be waiting for room to write the rest.
    if (inbox_.size() > 0 || replies_since_taking_ >= kMostRequestsPeeked) take_peeked();
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    const int error = got == 0 ? 0 : errno;
    close();
    handlers_.on_closed(error);
  }
  return got > 0;
}

void Stream::take_peeked() {
  replies_since_taking_ = 0;
  char taken[4 * kMostPeeked];
  while (peeked_ > 0) {
    const ssize_t got = read(fd_.get(), taken, std::min(peeked_, sizeof taken));
    peeked_ = got > 0 ? peeked_ - got : 0;
  }
}

void Stream::read_pending() {
  constexpr int kMostReads = 16;  // a peer that never stops must not hold the loop
  for (int i = 0; i < kMostReads && open_ && read_once(); ++i) {
  }
}

void Stream::send(std::string_view bytes) {
  if (is_dialogue_) ++replies_since_taking_;
  if (open_ && is_dialogue_ && queue_.empty()) {
    // What is not written, for whatever reason, is queued and tried again.
    bytes.remove_prefix(std::max<ssize_t>(::send(fd_.get(), bytes.data(), bytes.size(), 0), 0));
  }
  if (!open_ || bytes.empty()) return;
  if (queue_.empty() || !queue_.back().shared.empty() || queue_.back().owned.size() >= kChunkSize) {
    queue_.emplace_back();
  }
  queue_.back().owned += bytes;
  note_queued(bytes.size());
}

void Stream::send(Bytes bytes) {
  if (!open_ || bytes.size() <= kCopiedUpTo) return send(bytes.view());
  note_queued(bytes.size());
  queue_.push_back({.shared = std::move(bytes)});
}

void Stream::send(std::string_view bytes, std::shared_ptr<const Fd> passed) {
  if (!open_) return;
  queue_.push_back({.owned = std::string(bytes), .passed = std::move(passed)});
  note_queued(bytes.size());
}

void Stream::note_queued(std::size_t bytes) {
  queued_ += bytes;
  if (!writable_.is_enabled()) flush_soon_.soon();
}

ssize_t Stream::write_once() {
  iovec parts[kChunksPerWrite];
  std::size_t count = 0;
  for (const Chunk& chunk : queue_) {
    if (count == kChunksPerWrite || (count > 0 && chunk.passed)) break;
    const std::string_view bytes = chunk.view().substr(count == 0 ? written_of_first_ : 0);
    parts[count++] = {const_cast<char*>(bytes.data()), bytes.size()};
  }
  std::shared_ptr<const Fd>& passed = queue_.front().passed;
  if (!passed) return writev(fd_.get(), parts, static_cast<int>(count));
  const ssize_t written = send_with_descriptor(fd_.get(), parts, count, passed->get());
  if (written > 0) passed.reset();
  return written;
}

// Gives errno if the stream has failed.
int Stream::write_queue() {
  while (!queue_.empty()) {
    const ssize_t written = write_once();
    if (written < 0) return errno == EAGAIN || errno == EINTR ? 0 : errno;
    queued_ -= written;
    written_of_first_ += written;
    while (!queue_.empty() && written_of_first_ >= queue_.front().view().size()) {
      written_of_first_ -= queue_.front().view().size();
      queue_.pop_front();
    }
    if (written_of_first_ > 0) break;  // it is full
  }
  return 0;
}

void Stream::flush() {
  if (!open_) return;
  if (const int error = write_queue()) {
    if (handlers_.on_bytes) read_pending();  // its last words may say why it left
    if (!open_) return;
    stop();
    return handlers_.on_closed(error);
  }
  writable_.enable(!queue_.empty());
  if (handlers_.on_written) handlers_.on_written();
}

void Stream::close() {
  if (open_) write_queue();
  stop();
}

void Stream::stop() {
  open_ = false;
  readable_.enable(false);
  writable_.enable(false);
  flush_soon_.cancel();
  read_more_.cancel();
  take_peeked();  // or the peer would see a reset in place of the end
  queue_.clear();
  queued_ = 0;
}

}  // namespace convene::io
