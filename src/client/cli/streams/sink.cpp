#include "client/cli/streams/sink.h"

#include <fcntl.h>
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

bool write_together(int fd, std::span<const Piece> pieces) {
  std::vector<iovec> parts;
  parts.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    parts.push_back({const_cast<char*>(piece.data.data()), piece.data.size()});
  }
  // What this leaves, write_all either finishes or finds the error in.
  std::size_t written =
      std::max<ssize_t>(writev(fd, parts.data(), static_cast<int>(parts.size())), 0);
  for (const Piece& piece : pieces) {
    const std::size_t done = std::min(written, piece.data.size());
    written -= done;
    if (!write_all(fd, piece.data.view().substr(done))) return false;
  }
  return true;
}

[[noreturn]] void fail_to_write(std::string_view where) {
  const int error = errno;
  const std::string message = fmt::format("cannot write the job's output to {}: {}",
                                          printable(where), describe_errno(error));
  if (error == EPIPE) throw ReaderGone(message);
  throw Error(message);
}

}  // namespace

void StandardSink::write(std::span<const Piece> pieces) {
  while (!pieces.empty()) {
    const wire::Stream stream = pieces.front().stream;
    const auto end = std::find_if(pieces.begin(), pieces.end(),
                                  [&](const Piece& piece) { return piece.stream != stream; });
    const bool is_output = stream == wire::Stream::out;
    if (is_output && pieces.front().data.size() >= kBulk &&
        !std::exchange(tried_to_enlarge_, true)) {
      enlarge_if_pipe(STDOUT_FILENO);
    }
    if (!write_together(is_output ? STDOUT_FILENO : STDERR_FILENO, {pieces.begin(), end})) {
      fail_to_write(is_output ? "standard output" : "standard error");
    }
    pieces = {end, pieces.end()};
  }
}

void FileSink::write(std::span<const Piece> pieces) {
  for (const Piece& piece : pieces) {
    if (!write_all(open_file(piece), piece.data.view())) fail_to_write(piece.file);
  }
}

int FileSink::open_file(const Piece& piece) {
  if (const auto found = open_.find(piece.file); found != open_.end()) return found->second.get();
  if (open_.size() >= kOpenFiles) finish();
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (piece.truncates ? O_TRUNC : 0);
  Fd file(open(piece.file.c_str(), flags, 0666));
  if (!file && errno == EMFILE) {
    finish();
    file.reset(open(piece.file.c_str(), flags, 0666));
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
