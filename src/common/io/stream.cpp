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

Stream::Stream(Loop& loop, Fd fd, Handlers handlers, bool on_change)
    : fd_(std::move(fd)),
      handlers_(std::move(handlers)),
      readable_(
          loop, fd_.get(), Watch::readable, [this] { on_readable(); }, bool(handlers_.on_bytes),
          on_change),
      writable_(
          loop, fd_.get(), Watch::writable, [this] { flush(); }, false, on_change),
      flush_soon_(loop, [this] { flush(); }) {}

ssize_t Stream::receive(std::span<char> room) {
  return read(fd_.get(), room.data(), room.size());
}

bool Stream::read_once() {
  const ssize_t got = receive(inbox_.room(read_size_));
  if (got > 0) {
    // Thousands of quiet peers stay small, and a busy one soon reads in large pieces.
    const auto size = static_cast<std::size_t>(got);
    if (size >= read_size_) read_size_ = std::min(4 * read_size_, kLargestRead);
    if (size < read_size_ / 16) read_size_ = std::max(read_size_ / 2, kSmallestRead);
    inbox_.commit(size);
    handlers_.on_bytes(inbox_);
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    const int error = got == 0 ? 0 : errno;
    close();
    handlers_.on_closed(error);
  }
  return got > 0;
}

void Stream::read_pending() {
  constexpr int kMostReads = 16;  // a peer that never stops must not hold the loop
  for (int i = 0; i < kMostReads && open_ && read_once(); ++i) {
  }
}

void Stream::send(std::string_view bytes) {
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
    // A peer that has left may have said why. After any other error, a read would hide the cause.
    if (handlers_.on_bytes && (error == EPIPE || error == ECONNRESET)) read_pending();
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
  queue_.clear();
  queued_ = 0;
}

}  // namespace convene::io
