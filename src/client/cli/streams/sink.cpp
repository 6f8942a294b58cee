#include "client/cli/streams/sink.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kOpenFiles = 128;
constexpr std::size_t kBulk = 32 * limits::kKiB;

// With the usual 64 KiB, bulk output spends its time waking the reader and being woken by it.
void enlarge_if_pipe(int fd) {
  constexpr int kSize = limits::kMiB;
  const int size = fcntl(fd, F_GETPIPE_SZ);
  if (size > 0 && size < kSize) fcntl(fd, F_SETPIPE_SZ, kSize);
}

// Bulk output comes in large blocks. Left to itself, malloc gives each back to the kernel, which
// must then clear fresh pages for the next.
void keep_freed_blocks() {
  mallopt(M_MMAP_THRESHOLD, 4 * limits::kMiB);
  mallopt(M_TRIM_THRESHOLD, 16 * limits::kMiB);
}

[[noreturn]] void fail_to_write(std::string_view where) {
  const int error = errno;
  const std::string message = fmt::format("cannot write the job's output to {}: {}",
                                          printable(where), describe_errno(error));
  if (error == EPIPE) throw ReaderGone(message);
  throw Error(message);
}

}  // namespace

bool Sink::write_to(int fd, std::span<const Piece> pieces) {
  std::vector<iovec> parts;
  parts.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    if (piece.data.empty()) continue;
    parts.push_back({const_cast<char*>(piece.data.data()), piece.data.size()});
  }
  for (std::span<iovec> left = parts; !left.empty() && !cancelled;) {
    const ssize_t count = writev(fd, left.data(), static_cast<int>(left.size()));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (pollfd room{fd, POLLOUT, 0}; count < 0 && errno == EAGAIN) poll(&room, 1, -1);
    std::size_t done = std::max<ssize_t>(count, 0);
    bytes_written += done;
    for (; !left.empty() && done >= left[0].iov_len; left = left.subspan(1))
      done -= left[0].iov_len;
    if (done > 0) left[0] = {static_cast<char*>(left[0].iov_base) + done, left[0].iov_len - done};
  }
  return true;
}

// A pipe has room again only once a whole page has been read, which takes a slow reader long.
int StandardSink::unread() const {
  int bytes = 0;
  return ioctl(descriptor_, FIONREAD, &bytes) == 0 ? bytes : 0;
}

void StandardSink::write(std::span<const Piece> pieces) {
  while (!pieces.empty()) {
    const wire::Stream stream = pieces.front().stream;
    const auto end = std::find_if(pieces.begin(), pieces.end(),
                                  [&](const Piece& piece) { return piece.stream != stream; });
    const bool is_output = stream == wire::Stream::out;
    if (is_output && pieces.front().data.size() >= kBulk &&
        !std::exchange(tried_to_enlarge_, true)) {
      enlarge_if_pipe(STDOUT_FILENO);
      keep_freed_blocks();
    }
    descriptor_ = is_output ? STDOUT_FILENO : STDERR_FILENO;
    if (!write_to(descriptor_, {pieces.begin(), end})) {
      fail_to_write(is_output ? "standard output" : "standard error");
    }
    pieces = {end, pieces.end()};
  }
}

void FileSink::write(std::span<const Piece> pieces) {
  for (const Piece& piece : pieces) {
    const bool is_done = piece.action == FileAction::remove
                             ? unlink(piece.file.c_str()) == 0 || errno == ENOENT
                             : write_to(open_file(piece), {&piece, 1});
    if (!is_done) fail_to_write(piece.file);
  }
}

int FileSink::open_file(const Piece& piece) {
  if (const auto found = open_.find(piece.file); found != open_.end()) return found->second.get();
  if (open_.size() >= kOpenFiles) finish();
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC |
                    (piece.action == FileAction::replace ? O_TRUNC : 0);
  const auto try_to_open = [&] {
    return Fd(TEMP_FAILURE_RETRY(open(piece.file.c_str(), flags, 0666 & ~umask_)));
  };
  Fd file = try_to_open();
  if (!file && errno == EMFILE) {
    finish();
    file = try_to_open();
  }
  const std::size_t slash = piece.file.rfind('/');
  if (!file && errno == ENOENT && piece.action == FileAction::replace &&
      slash != std::string::npos && make_directories(piece.file.substr(0, slash), 0777 & ~umask_)) {
    file = try_to_open();
  }
  if (!file) fail_to_write(piece.file);
  return open_.emplace(piece.file, std::move(file)).first->second.get();
}

// A network file system may report a full disk only now.
void FileSink::finish() {
  for (auto& [path, file] : std::exchange(open_, {})) {
    if (close(file.release()) != 0) fail_to_write(path);
  }
}

}  // namespace convene
