#include "daemon/exec/rank_output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "common/os/system.h"

namespace convene::exec {
namespace {

constexpr std::size_t kReadSize = 256 * limits::kKiB;
constexpr std::size_t kSmallReadSize = 64 * limits::kKiB;
constexpr std::size_t kBulk = 16 * limits::kKiB;  // one read of this size earns a larger pipe
constexpr std::size_t kLongestHeldLine = 64 * limits::kKiB;
constexpr Millis kPartialLineDelay = 30;  // short enough for a prompt
// More than a pipe can hold, so what comes after it was written by a process that is no rank.
constexpr std::size_t kMostToDrain = 4 * limits::kMiB;
constexpr std::size_t kLastErrorBytes = 8 * limits::kKiB;
constexpr Millis kLately = 30000;  // an older warning says nothing about a failure
constexpr std::size_t kMostEnlargedPipes = 64;
constexpr std::size_t kStdioBlock = 4096;  // into a pipe, libc writes multiples of this

// Binary data and a progress bar have no end of line to wait for.
bool is_start_of_text_line(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  return std::ranges::all_of(
      text, [](unsigned char byte) { return byte >= ' ' || byte == '\t' || byte == '\x1b'; });
}

}  // namespace

RankOutput::RankOutput(io::Loop& loop, std::size_t window, Deliver deliver, HasInput has_input)
    : loop_(loop),
      deliver_(std::move(deliver)),
      has_input_(std::move(has_input)),
      window_(window),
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

// While a line is open, the launcher holds the others' output, and past a point their credit too.
// So the long line that it is waiting for may overdraw by as much as the others have used
// meanwhile.
bool RankOutput::has_credit(const Channel& channel) const {
  if (credit_ > 0 || discarding_) return true;
  if (long_lines_.empty() || long_lines_.begin()->second != &channel) return false;
  const std::uint64_t by_others = delivered_ - channel.line_opened_at - channel.open_line_size;
  const std::uint64_t most = 2 * window_ + kLongestHeldLine + kReadSize;
  return credit_ + static_cast<std::int64_t>(std::min(by_others, most)) > 0;
}

void RankOutput::resume_stalled() {
  std::erase_if(stalled_, [&](Channel* channel) {
    if (has_credit(*channel)) channel->readable->enable(true);
    return channel->readable->is_enabled();
  });
}

// Whether there may be more to read at once.
bool RankOutput::read_from(ChannelAt channel) {
  if (!has_credit(*channel)) {
    if (channel->readable->is_enabled()) stalled_.push_back(&*channel);
    channel->readable->enable(false);
    return false;
  }
  static char buffer[kLongestHeldLine + kReadSize];
  const std::size_t held = channel->partial.size();
  // One read may overdraw the credit, and hundreds of small windows must not each grow fourfold.
  const bool is_roomy = window_ >= kReadSize;
  const ssize_t got = read(channel->fd.get(), buffer + held, is_roomy ? kReadSize : kSmallReadSize);
  if (got < 0 && errno == EAGAIN && !on_drained_) return false;
  if (got <= 0 || (on_drained_ && (channel->read_while_draining += got) > kMostToDrain)) {
    close(channel);
    return false;
  }
  if (is_roomy && static_cast<std::size_t>(got) >= kBulk &&
      channels_.size() <= kMostEnlargedPipes && !std::exchange(channel->is_enlarged, true)) {
    fcntl(channel->fd.get(), F_SETPIPE_SZ, kReadSize);
  }
  if (channel->stream == wire::Stream::err)
    keep_end_of({buffer + held, static_cast<std::size_t>(got)}, channel->rank);
  channel->partial.copy(buffer, held);
  take(*channel, {buffer, held + got}, got);
  return true;
}

void RankOutput::keep_end_of(std::string_view errors, Rank rank) {
  LastErrors& last = last_errors_[rank];
  const Millis now = monotonic_millis();
  if (now - std::exchange(last.written_at, now) > kLately) last.text.clear();
  last.text += errors.substr(errors.size() - std::min(errors.size(), kLastErrorBytes));
  last.text.erase(0, last.text.size() - std::min(last.text.size(), kLastErrorBytes));
}

std::string_view RankOutput::last_errors(Rank rank) const {
  const auto found = last_errors_.find(rank);
  return found != last_errors_.end() ? std::string_view(found->second.text) : "";
}

std::string RankOutput::take_last_errors(Rank rank) {
  const auto entry = last_errors_.extract(rank);
  return entry && monotonic_millis() - entry.mapped().written_at <= kLately ? entry.mapped().text
                                                                            : "";
}

// `data` is the channel's partial line, and then the `fresh` bytes that have just been read.
void RankOutput::take(Channel& channel, std::string_view data, std::size_t fresh) {
  const auto* newline = static_cast<const char*>(memrchr(data.end() - fresh, '\n', fresh));
  const std::size_t whole = newline != nullptr ? newline + 1 - data.data() : 0;
  if (whole > 0) deliver(channel, data.substr(0, whole));
  if (whole > 0 || data.size() == fresh) channel.partial_is_old = false;
  std::string_view rest = data.substr(whole);
  if (rest.size() > kLongestHeldLine) deliver(channel, std::exchange(rest, {}));
  channel.partial = rest;
  channel.last_read_size = fresh;
  if (!rest.empty() && !partial_lines_due_.is_pending())
    partial_lines_due_.start(kPartialLineDelay);
}

// `data` is whole lines, or a piece of one line.
void RankOutput::deliver(Channel& channel, std::string_view data, bool last) {
  if (last || data.ends_with('\n')) {
    if (std::exchange(channel.open_line_size, 0) > kLongestHeldLine) {
      long_lines_.erase(channel.line_opened_at);
    }
  } else {
    if (channel.open_line_size == 0) channel.line_opened_at = delivered_;
    channel.open_line_size += data.size();
    if (channel.open_line_size > kLongestHeldLine) long_lines_[channel.line_opened_at] = &channel;
  }
  delivered_ += data.size();
  if (discarding_) return;
  credit_ -= std::ssize(data);
  deliver_(channel.rank, channel.stream, data, last);
}

void RankOutput::close(ChannelAt channel) {
  if (!channel->partial.empty() || channel->open_line_size > 0)
    deliver(*channel, channel->partial, true);
  std::erase(stalled_, &*channel);
  // Its own callback may be running.
  auto closed = std::make_shared<std::list<Channel>>();
  channel->readable->enable(false);
  closed->splice(closed->end(), channels_, channel);
  loop_.discard(std::move(closed));
}

// The buffers of C++, Python and Java end at odd sizes. But a prompt after much text looks just the
// same, and must not be held.
bool RankOutput::is_cut_by_full_buffer(const Channel& channel) const {
  const std::size_t size = channel.last_read_size;
  return (size % kStdioBlock == 0 || (size > kStdioBlock && !has_input_(channel.rank))) &&
         channel.open_line_size == 0 && is_start_of_text_line(channel.partial);
}

// Only those that were already there last time: a busy rank nearly always has one, but a new one.
void RankOutput::deliver_partial_lines() {
  if (credit_ <= 0) return;
  for (Channel& channel : channels_) {
    if (channel.partial.empty() || is_cut_by_full_buffer(channel)) continue;
    if (std::exchange(channel.partial_is_old, true)) {
      deliver(channel, std::exchange(channel.partial, {}));
    } else {
      partial_lines_due_.start(kPartialLineDelay);
    }
  }
}

void RankOutput::grant(std::uint64_t bytes) {
  credit_ += static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, UINT32_MAX));
  resume_stalled();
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

std::set<std::string> RankOutput::writers_files() const {
  std::set<std::string> names;
  for (const Channel& channel : channels_) {
    struct stat facts {};
    char terminal[64];
    if (ptsname_r(channel.fd.get(), terminal, sizeof terminal) == 0) {
      names.insert(terminal);
    } else if (fstat(channel.fd.get(), &facts) == 0) {
      names.insert(fmt::format("pipe:[{}]", facts.st_ino));
    }
  }
  return names;
}

bool RankOutput::waits_for_reader() const {
  return !stalled_.empty() && delivered_ - delivered_by_ranks_ < kMostToDrain;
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
