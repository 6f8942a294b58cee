#include "client/cli/streams/line_merger.h"

#include <algorithm>

namespace convene {
namespace {

constexpr std::size_t kLargeChunk = 16 * limits::kKiB;

}  // namespace

std::string label_lines(std::string_view data, std::string_view label, bool continues) {
  std::string text;
  text.reserve(data.size() + data.size() / 8 + label.size());
  while (!data.empty()) {
    if (!std::exchange(continues, false)) text += label;
    const std::size_t length = std::min(data.find('\n'), data.size() - 1) + 1;
    text += data.substr(0, length);
    data.remove_prefix(length);
  }
  return text;
}

void LineMerger::add(Chunk chunk) {
  if (!is_holding() && (!owner_ || owner_ == chunk.source)) return emit(std::move(chunk), clock_);
  hold(std::move(chunk));
  drain();
}

void LineMerger::hold(Chunk chunk) {
  credits_.push_back(std::exchange(chunk.credit, {}));
  held_bytes_ += chunk.data.size();
  std::deque<Held>& queue = held_[chunk.source];
  if (queue.empty()) turns_[next_turn_] = chunk.source;
  queue.push_back({std::move(chunk), next_turn_++, clock_});
}

void LineMerger::drain() {
  while (is_holding()) {
    const auto queue = held_.find(owner_ ? *owner_ : turns_.begin()->second);
    if (queue != held_.end()) {
      release_front(queue);
    } else if (clock_ - std::min(owned_since_, owner_heard_) >= kPatience) {
      owner_.reset();
    } else {
      return;
    }
  }
}

void LineMerger::release_front(Queues::iterator queue) {
  Held& front = queue->second.front();
  turns_.erase(front.turn);
  const std::string_view data = front.chunk.data.view();
  const std::size_t whole = data.rfind('\n') + 1;
  if (!front.chunk.last && whole > 0 && whole < data.size() && held_.size() > 1) {
    // The others go before this stream opens another line.
    Chunk lines = front.chunk;
    lines.data = front.chunk.data.slice(data.substr(0, whole));
    front.chunk.data = front.chunk.data.slice(data.substr(whole));
    front.turn = next_turn_++;
    held_bytes_ -= whole;
    emit(std::move(lines), front.arrival);
  } else {
    held_bytes_ -= data.size();
    emit(std::move(front.chunk), front.arrival);
    queue->second.pop_front();
  }
  if (queue->second.empty()) {
    held_.erase(queue);
  } else {
    turns_[queue->second.front().turn] = queue->first;
  }
}

void LineMerger::emit(Chunk chunk, Millis arrival) {
  const bool continues = owner_ == chunk.source;
  if (chunk.data.empty() && !continues) return;
  if (!chunk.label.empty() || chunk.source.proc.job == 0) {
    std::string text = label_lines(chunk.data.view(), chunk.label, continues);
    if (line_open_ && !continues) text.insert(0, 1, '\n');
    if (chunk.last && !text.ends_with('\n')) text += '\n';
    chunk.data = Bytes(std::move(text));
  }
  if (!chunk.data.empty()) line_open_ = !chunk.data.view().ends_with('\n');
  // A progress bar uses up the others' patience; a long line that keeps coming does not.
  if (!continues || !is_holding() || chunk.data.size() >= kLargeChunk) owned_since_ = clock_;
  owner_heard_ = arrival;
  owner_ = line_open_ && !chunk.last ? std::optional(chunk.source) : std::nullopt;
  emit_({std::move(chunk.data), chunk.stream, chunk.credit});
}

void LineMerger::pass_idle_time(Millis time) {
  if (!is_holding()) return;
  clock_ += time;
  drain();
}

void LineMerger::release_all() {
  while (is_holding()) pass_idle_time(kPatience);
  owner_.reset();
}

std::vector<wire::OutputTaken> LineMerger::take_credits() {
  if (held_bytes_ > kHeldBytes) return {};
  return std::exchange(credits_, {});
}

}  // namespace convene
