#include "client/cli/streams/line_merger.h"

#include <algorithm>
#include <cstring>

namespace convene {
namespace {

constexpr std::size_t kLargeChunk = 16 * limits::kKiB;
constexpr std::size_t kLongestBar = 4 * limits::kKiB;

// Whether `data` ends in an open line that could be drawn on a terminal, and if so that line.
std::optional<std::string_view> open_text_line(std::string_view data) {
  if (data.size() > kLongestBar) return std::nullopt;
  data.remove_prefix(data.rfind('\n') + 1);
  const bool is_text = std::ranges::all_of(data, [](unsigned char byte) {
    return byte >= ' ' || byte == '\r' || byte == '\t' || byte == '\b' || byte == '\x1b';
  });
  return is_text && !data.empty() ? std::optional(data) : std::nullopt;
}

// Each drawing of a bar starts at the left edge, so it needs the label again.
std::string label_bar(std::string_view data, std::string_view label, bool is_at_edge) {
  std::string text;
  for (const char byte : data) {
    if (is_at_edge && byte != '\r') text += label;
    text += byte;
    is_at_edge = byte == '\r' || byte == '\n';
  }
  return text;
}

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
  if (!is_holding() && (!owner_ || owner_ == chunk.source)) return emit(std::move(chunk));
  hold(std::move(chunk));
  drain();
}

// Past the bound, a chunk keeps its credit until it is written.
void LineMerger::hold(Chunk chunk) {
  held_bytes_ += chunk.data.size();
  if (held_bytes_ <= kHeldBytes) credits_.push_back(std::exchange(chunk.credit, {}));
  std::deque<Held>& queue = held_[chunk.source];
  if (queue.empty()) turns_[next_turn_] = chunk.source;
  queue.push_back({std::move(chunk), next_turn_++, clock_});
}

void LineMerger::drain() {
  while (is_holding()) {
    const auto queue = held_.find(owner_ ? *owner_ : turns_.begin()->second);
    if (queue != held_.end()) {
      release_front(queue);
    } else if (must_wait()) {
      return;
    } else {
      owner_.reset();
    }
  }
}

// A long line that keeps coming is waited for however long it takes.
bool LineMerger::must_wait() const {
  const Millis waiting_since = held_.at(turns_.begin()->second).front().arrival;
  return !line_is_bar_ && clock_ - std::max(waiting_since, long_line_heard_) < kPatience;
}

void LineMerger::release_front(Queues::iterator queue) {
  Held& front = queue->second.front();
  turns_.erase(front.turn);
  const std::string_view data = front.chunk.data.view();
  const auto* newline =
      data.empty() ? nullptr : static_cast<const char*>(memrchr(data.data(), '\n', data.size()));
  const std::size_t whole = newline != nullptr ? newline + 1 - data.data() : 0;
  if (!front.chunk.last && whole > 0 && whole < data.size() && held_.size() > 1) {
    // The others go before this stream opens another line.
    Chunk lines = front.chunk;
    lines.data = front.chunk.data.slice(data.substr(0, whole));
    front.chunk.data = front.chunk.data.slice(data.substr(whole));
    front.chunk.credit = {};
    front.turn = next_turn_++;
    held_bytes_ -= whole;
    emit(std::move(lines));
  } else {
    held_bytes_ -= data.size();
    emit(std::move(front.chunk));
    queue->second.pop_front();
  }
  if (queue->second.empty()) {
    held_.erase(queue);
  } else {
    turns_[queue->second.front().turn] = queue->first;
  }
}

// What goes between another stream's open line and `chunk`. Bars take turns on one line.
std::string_view LineMerger::separator_before(const Chunk& chunk, bool is_bar) const {
  const std::string_view data = chunk.data.view();
  const bool is_plain = chunk.label.empty() && chunk.source.proc.job != 0;
  if (!line_is_bar_) return is_plain ? "" : "\n";
  if (is_bar && data.find('\n') == std::string_view::npos) {
    return ends_in_return_ || data.starts_with('\r') ? "" : "\r";
  }
  return is_plain && (data.starts_with('\r') || data.starts_with('\n')) ? "" : "\n";
}

void LineMerger::emit(Chunk chunk) {
  const std::string_view data = chunk.data.view();
  const bool continues = owner_ == chunk.source;
  const bool is_labelled = !chunk.label.empty() || chunk.source.proc.job == 0;
  if (data.empty() && !continues) return;
  const auto line = open_text_line(data);
  const bool is_bar = line && (line->find('\r') != std::string_view::npos ||
                               (continues && line_is_bar_ && line->size() == data.size()));
  const std::string_view separator =
      line_open_ && !continues ? separator_before(chunk, is_bar) : "";
  if (data.size() >= kLargeChunk && !data.ends_with('\n')) long_line_heard_ = clock_;
  if (is_labelled || !separator.empty()) {
    std::string text = is_bar ? label_bar(data, chunk.label, !continues || ends_in_return_)
                              : label_lines(data, chunk.label, continues);
    text.insert(0, separator);
    if (is_labelled && chunk.last && !text.ends_with('\n')) text += '\n';
    chunk.data = Bytes(std::move(text));
  }
  if (!chunk.data.empty()) {
    line_open_ = !chunk.data.view().ends_with('\n');
    line_is_bar_ = is_bar && line_open_;
    ends_in_return_ = chunk.data.view().ends_with('\r');
  }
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
  return std::exchange(credits_, {});
}

}  // namespace convene
