#include "daemon/exec/rank_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace convene::exec {
namespace {

constexpr std::size_t kReadSize = 256 * limits::kKiB;
constexpr std::size_t kBulk = 16 * limits::kKiB;  // one read of this size earns a larger pipe
constexpr std::size_t kLongestHeldLine = 64 * limits::kKiB;
constexpr Millis kPartialLineDelay = 30;  // short enough for a prompt
// More than a pipe can hold, so what comes after it was written by a process that is no rank.
constexpr std::size_t kMostToDrain = 4 * limits::kMiB;
constexpr std::size_t kMostEnlargedPipes = 64;

}  // namespace

RankOutput::RankOutput(io::Loop& loop, std::size_t window, Deliver deliver)
    : loop_(loop),
      deliver_(std::move(deliver)),
      credit_(static_cast<std::int64_t>(window)),
      partial_lines_due_(loop, [this] { deliver_partial_lines(); }) {}

void RankOutput::add(Rank rank, wire::Stream stream, Fd fd) {
  const auto channel = channels_.emplace(channels_.end());
  channel->rank = rank;
  channel->stream = stream;
  channel->fd = std::move(fd);
  channel->readable.emplace(loop_, channel->fd.get(), io::Watch::readable,
                            [this, channel] { read_from(channel); });
}

bool RankOutput::insert(Rank rank, std::string_view text) {
  constexpr std::int64_t kLargestOverdraft = limits::kMiB;
  if (discarding_ || text.empty()) return true;
  const std::string lines = std::string(text) + (text.ends_with('\n') ? "" : "\n");
  if (credit_ - std::ssize(lines) < -kLargestOverdraft) return false;
  credit_ -= std::ssize(lines);
  deliver_(rank, wire::Stream::err, lines, false);
  return true;
}

// Whether there may be more to read at once.
bool RankOutput::read_from(ChannelAt channel) {
  if (credit_ <= 0 && !discarding_) {
    if (channel->readable->is_enabled()) stalled_.push_back(&*channel);
    channel->readable->enable(false);
    return false;
  }
  static char buffer[kLongestHeldLine + kReadSize];
  const std::size_t held = channel->partial.size();
  const ssize_t got = read(channel->fd.get(), buffer + held, kReadSize);
  if (got < 0 && errno == EAGAIN && !on_drained_) return false;
  if (got <= 0 || (on_drained_ && (channel->read_while_draining += got) > kMostToDrain)) {
    close(channel);
    return false;
  }
  if (static_cast<std::size_t>(got) >= kBulk && channels_.size() <= kMostEnlargedPipes &&
      !std::exchange(channel->is_enlarged, true)) {
    fcntl(channel->fd.get(), F_SETPIPE_SZ, kReadSize);
  }
  channel->partial.copy(buffer, held);
  const std::string_view data(buffer, held + got);
  const auto* newline = static_cast<const char*>(memrchr(buffer + held, '\n', got));
  std::size_t whole = newline != nullptr ? newline + 1 - buffer : 0;
  if (data.size() - whole > kLongestHeldLine) whole = data.size();
  if (whole > 0) deliver(*channel, data.substr(0, whole));
  if (whole > 0 || held == 0) channel->partial_is_old = false;
  channel->partial = data.substr(whole);
  if (!channel->partial.empty() && !partial_lines_due_.is_pending()) {
    partial_lines_due_.start(kPartialLineDelay);
  }
  return true;
}

void RankOutput::deliver(Channel& channel, std::string_view data, bool last) {
  channel.line_is_open = !data.ends_with('\n');
  if (discarding_) return;
  credit_ -= std::ssize(data);
  deliver_(channel.rank, channel.stream, data, last);
}

void RankOutput::close(ChannelAt channel) {
  if (!channel->partial.empty() || channel->line_is_open) deliver(*channel, channel->partial, true);
  // Its own callback may be running.
  auto closed = std::make_shared<std::list<Channel>>();
  channel->readable->enable(false);
  closed->splice(closed->end(), channels_, channel);
  loop_.discard(std::move(closed));
}

// Only those that were already there last time: a busy rank nearly always has one, but a new one.
void RankOutput::deliver_partial_lines() {
  if (credit_ <= 0) return;
  for (Channel& channel : channels_) {
    if (channel.partial.empty()) continue;
    if (std::exchange(channel.partial_is_old, true)) {
      deliver(channel, std::exchange(channel.partial, {}));
    } else {
      partial_lines_due_.start(kPartialLineDelay);
    }
  }
}

void RankOutput::grant(std::uint64_t bytes) {
  credit_ += static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, UINT32_MAX));
  if (credit_ <= 0 && !discarding_) return;
  for (Channel* channel : std::exchange(stalled_, {})) channel->readable->enable(true);
  if (!partial_lines_due_.is_pending()) partial_lines_due_.start(kPartialLineDelay);
  if (on_drained_) continue_draining();
}

void RankOutput::catch_up_with(Rank rank) {
  for (auto next = channels_.begin(); next != channels_.end();) {
    const auto channel = next++;
    // The second read finds the end, which sends an unfinished line.
    if (channel->rank == rank && read_from(channel)) read_from(channel);
  }
}

void RankOutput::discard() {
  discarding_ = true;
  grant(0);
}

void RankOutput::drain(io::Callback on_drained) {
  on_drained_ = std::move(on_drained);
  continue_draining();
}

void RankOutput::continue_draining() {
  for (auto next = channels_.begin(); next != channels_.end();) {
    const auto channel = next++;
    while (read_from(channel)) {
    }
  }
  if (channels_.empty()) std::exchange(on_drained_, nullptr)();
}

}  // namespace convene::exec
