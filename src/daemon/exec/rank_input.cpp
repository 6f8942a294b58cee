#include "daemon/exec/rank_input.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "common/os/system.h"
#include "common/wire/control_messages.h"

namespace convene::exec {

RankInput::RankInput(io::Loop& loop, Report report)
    : loop_(loop), report_(std::move(report)), next_check_(loop, [this] {
        check_offer();
        review();
      }) {}

void RankInput::add(Rank rank, Fd fd) {
  readers_[rank] =
      std::make_shared<io::Stream>(loop_, std::move(fd),
                                   io::Stream::Handlers{.on_closed = [this](int) { review(); },
                                                        .on_written = [this] { review(); }});
}

void RankInput::remove(Rank rank) {
  const auto reader = readers_.find(rank);
  if (reader == readers_.end()) return;
  check_offer();
  reader->second->close();
  review();
}

void RankInput::begin() {
  begun_ = true;
  for (const Bytes& data : std::exchange(early_, {})) feed(data);
  review();
}

void RankInput::feed(const Bytes& data) {
  if (!begun_) return early_.push_back(data);
  if (fed_ == 0 && readers_.size() == 1 && !data.empty() && data.size() <= PIPE_BUF) {
    return offer(data.view());
  }
  offered_at_.reset();
  fed_ += data.size();
  for (const auto& [rank, reader] : readers_) reader->send(data);
  ended_ = ended_ || data.empty();
  if (ended_) review();
}

// It fits into the empty pipe, so the write fails only if the rank has closed its end.
void RankInput::offer(std::string_view first_piece) {
  io::Stream& reader = *readers_.begin()->second;
  if (write(reader.fd(), first_piece.data(), first_piece.size()) < 0) {
    reader.close();
    return review();
  }
  fed_ = first_piece.size();
  offered_at_ = monotonic_millis();
  check_offer();
  review();
}

// No event tells that a pipe with room in it has been read, so this looks ever more rarely.
void RankInput::check_offer() {
  if (!offered_at_ || readers_.empty()) return;
  int unread = 0;
  ioctl(readers_.begin()->second->fd(), FIONREAD, &unread);
  if (static_cast<std::uint64_t>(unread) < fed_) return offered_at_.reset();
  next_check_.start(std::clamp<Millis>((monotonic_millis() - *offered_at_) / 10, 1, 100));
}

void RankInput::review() {
  std::size_t longest_queue = 0;
  std::erase_if(readers_, [&](const auto& entry) {
    io::Stream& reader = *entry.second;
    if (ended_ && reader.queued() == 0) reader.close();
    if (!reader.is_open()) loop_.discard(entry.second);
    longest_queue = std::max(longest_queue, reader.queued());
    return !reader.is_open();
  });
  const std::uint64_t taken = offered_at_ ? 0 : fed_ - longest_queue;
  if (!begun_ || closed_) return;
  closed_ = readers_.empty();
  if (closed_ || taken - reported_ >= wire::kInputWindow / 4 ||
      (taken == fed_ && taken > reported_)) {
    report_(reported_ = taken, closed_);
  }
}

}  // namespace convene::exec
