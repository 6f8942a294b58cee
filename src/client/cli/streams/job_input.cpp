#include "client/cli/streams/job_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <tuple>

#include "client/display/terminal.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kChunk = 64 * limits::kKiB;
constexpr Millis kBackgroundPause = 200;

}  // namespace

void JobInput::begin(JobNumber job, const HostSet& reading_hosts) {
  if (sent_ > 0 && !has_only_peeked_) lseek(STDIN_FILENO, -static_cast<off_t>(sent_), SEEK_CUR);
  has_only_peeked_ = false;
  job_ = job;
  sent_ = 0;
  taken_.clear();
  for (const HostIndex host : reading_hosts) {
    if (!closed_before_begin_.contains({job, host})) taken_[host] = 0;
  }
  closed_before_begin_.clear();
}

void JobInput::on_taken(const wire::InputTaken& taken) {
  if (taken.job != job_) {
    if (taken.closed) closed_before_begin_.emplace(taken.job, taken.host);
    return;
  }
  if (taken.total > 0 && std::exchange(has_only_peeked_, false)) {
    std::ignore = read(source(), buffer_.data(), sent_);
  }
  const auto found = taken_.find(taken.host);
  if (found == taken_.end()) return;
  found->second = taken.total;
  if (taken.closed) taken_.erase(found);
}

std::size_t JobInput::room() const {
  if (taken_.empty() || has_only_peeked_) return 0;
  std::uint64_t slowest = sent_;
  for (const auto& [host, total] : taken_) slowest = std::min(slowest, total);
  return wire::kInputWindow - (sent_ - slowest);
}

bool JobInput::is_paused() const {
  return paused_until_ != 0 && monotonic_millis() < paused_until_;
}

pollfd JobInput::wait() const {
  return {room() > 0 && !is_paused() ? STDIN_FILENO : -1, POLLIN, 0};
}

Millis JobInput::deadline() const {
  return is_paused() ? paused_until_ : kForever;
}

// Another reader of a terminal or a pipe, such as a pager, may take what poll saw. Making the
// shared descriptor non-blocking would upset that reader, so this opens one of its own.
int JobInput::source() {
  if (!reopened_) {
    struct stat facts {};
    const bool is_shared = tcgetpgrp(STDIN_FILENO) > 0 ||
                           (fstat(STDIN_FILENO, &facts) == 0 && S_ISFIFO(facts.st_mode));
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    reopened_.emplace(is_shared ? open("/proc/self/fd/0", flags) : -1);
  }
  return *reopened_ ? reopened_->get() : STDIN_FILENO;
}

// Copies the start of the input into the buffer without consuming it. Not above 0 if it cannot.
ssize_t JobInput::peek() {
  struct stat facts {};
  if (fstat(STDIN_FILENO, &facts) != 0) return -1;
  if (S_ISREG(facts.st_mode)) {
    return pread(STDIN_FILENO, buffer_.data(), PIPE_BUF, lseek(STDIN_FILENO, 0, SEEK_CUR));
  }
  if (!S_ISFIFO(facts.st_mode)) return -1;
  const Pipe copy = make_pipe();
  const ssize_t count = tee(STDIN_FILENO, copy.writer.get(), PIPE_BUF, SPLICE_F_NONBLOCK);
  return count > 0 ? read(copy.reader.get(), buffer_.data(), count) : count;
}

void JobInput::forward(Control& control) {
  if (room() == 0) return;
  buffer_.resize(std::min(kChunk, room()));
  ssize_t count = sent_ == 0 ? peek() : -1;
  has_only_peeked_ = count > 0;
  if (!has_only_peeked_) count = read(source(), buffer_.data(), buffer_.size());
  const int error = count < 0 ? errno : 0;
  if (error == EAGAIN || error == EINTR) return;
  // SIGTTIN is blocked, so a read from the background fails instead of stopping the launcher.
  if (error == EIO && is_in_background_of(STDIN_FILENO)) {
    paused_until_ = monotonic_millis() + kBackgroundPause;
    return;
  }
  if (count <= 0) end();
  if (error != 0 && error != EBADF && !isatty(STDIN_FILENO)) {
    fail("cannot read standard input: {}", describe_errno(error));
  }
  buffer_.resize(std::max<ssize_t>(count, 0));
  sent_ += buffer_.size();
  control.send(wire::Input{job_, Bytes::borrow(buffer_)});
}

}  // namespace convene
