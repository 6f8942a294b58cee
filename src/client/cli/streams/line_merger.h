#pragma once

#include <deque>
#include <functional>
#include <map>

#include "client/cli/streams/sink.h"

namespace convene {

// `data` with `label` before each line, but not before a first that `continues` an earlier one.
std::string label_lines(std::string_view data, std::string_view label, bool continues);

// Merges many streams into one without tearing their lines: while one stream's line is open, the
// others' output is held. A progress bar holds up nobody, since it is drawn afresh anyway. The
// merger has no clock and writes nothing itself.
class LineMerger {
 public:
  // How long output waits for others' lines to end, and how much of their output is taken
  // meanwhile.
  static constexpr Millis kPatience = 2000;
  static constexpr std::size_t kHeldBytes = 64 * limits::kMiB;

  struct Source {
    Proc proc;  // job 0 is convene itself, whose messages always start a line
    wire::Stream stream = wire::Stream::out;
    std::strong_ordering operator<=>(const Source&) const = default;
  };
  struct Chunk {
    Source source;
    wire::Stream stream = wire::Stream::out;  // where it goes
    Bytes data;
    wire::OutputTaken credit;
    std::string label;  // without one, the bytes pass unchanged
    bool last = false;
  };

  explicit LineMerger(std::function<void(Piece)> emit) : emit_(std::move(emit)) {}

  void add(Chunk chunk);
  // Tells it of time in which the reader would have taken more.
  void pass_idle_time(Millis time);
  // No more of any open line will come.
  void release_all();
  // The credits of held output, without which the end of the open line may never be sent.
  std::vector<wire::OutputTaken> take_credits();

  bool is_holding() const { return !held_.empty(); }
  bool line_is_open() const { return line_open_; }

 private:
  struct Held {
    Chunk chunk;
    std::uint64_t turn;
    Millis arrival;
  };
  using Queues = std::map<Source, std::deque<Held>>;

  void hold(Chunk chunk);
  void drain();
  bool must_wait() const;
  void release_front(Queues::iterator queue);
  std::string_view separator_before(const Chunk& chunk, bool is_bar) const;
  void emit(Chunk chunk);

  std::function<void(Piece)> emit_;
  bool line_open_ = false;
  bool line_is_bar_ = false;
  bool ends_in_return_ = false;
  std::optional<Source> owner_;  // of the open line, while it may still finish it
  Millis clock_ = 0;             // runs only while output is held and the reader is idle
  Millis long_line_heard_ = -kPatience;

  Queues held_;
  std::map<std::uint64_t, Source> turns_;  // of the front of each queue
  std::uint64_t next_turn_ = 0;
  std::size_t held_bytes_ = 0;
  std::vector<wire::OutputTaken> credits_;
};

}  // namespace convene
