#include "daemon/exec/rank_input.h"

#include "common/wire/control_messages.h"

namespace convene::exec {

void RankInput::add(Rank rank, Fd fd) {
  readers_[rank] =
      std::make_shared<io::Stream>(loop_, std::move(fd),
                                   io::Stream::Handlers{.on_closed = [this](int) { review(); },
                                                        .on_written = [this] { review(); }});
}

void RankInput::remove(Rank rank) {
  const auto reader = readers_.find(rank);
  if (reader == readers_.end()) return;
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
  fed_ += data.size();
  for (const auto& [rank, reader] : readers_) reader->send(data);
  ended_ = ended_ || data.empty();
  if (ended_) review();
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
  const std::uint64_t taken = fed_ - longest_queue;
  if (!begun_ || closed_) return;
  closed_ = readers_.empty();
  if (closed_ || taken - reported_ >= wire::kInputWindow / 4 ||
      (taken == fed_ && taken > reported_)) {
    report_(reported_ = taken, closed_);
  }
}

}  // namespace convene::exec
