#include "client/cli/streams/job_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "client/display/terminal.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kChunk = 64 * limits::kKiB;
constexpr Millis kBackgroundPause = 200;

}  // namespace

void JobInput::begin(JobNumber job, const HostSet& reading_hosts) {
  if (sent_ > 0) lseek(STDIN_FILENO, -static_cast<off_t>(sent_), SEEK_CUR);
  job_ = job;
  sent_ = 0;
  taken_.clear();
  for (const HostIndex host : reading_hosts) taken_[host] = 0;
}

void JobInput::on_taken(const wire::InputTaken& taken) {
  const auto found = taken_.find(taken.host);
  if (taken.job != job_ || found == taken_.end()) return;
  found->second = taken.total;
  if (taken.closed) taken_.erase(found);
}

std::size_t JobInput::room() const {
  if (taken_.empty()) return 0;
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

void JobInput::forward(Control& control) {
  buffer_.resize(std::min(kChunk, room()));
  if (buffer_.empty()) return;
  const ssize_t count = read(source(), buffer_.data(), buffer_.size());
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
