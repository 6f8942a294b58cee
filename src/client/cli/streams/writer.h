#pragma once

#include <deque>
#include <memory>

#include "client/cli/streams/sink.h"

namespace convene {

// Feeds a sink from a thread of its own, so that a write that blocks holds up nothing else. The
// daemons' credits bound its queue.
class Writer {
 public:
  explicit Writer(std::unique_ptr<Sink> sink);
  ~Writer();

  void push(Piece piece);
  // Hands what was pushed to the thread, and gives the credits of what it has written.
  std::vector<wire::OutputTaken> exchange();
  // Readable when exchange() has news.
  int fd() const;
  bool idle() const { return credits_.empty(); }
  // For how long the sink has taken nothing at all. It looks afresh, so call it often.
  Millis measure_stall();

  // From now on, everything is dropped, and its credit given back.
  void abandon();
  bool is_abandoned() const { return abandoned_; }
  std::uint64_t dropped() const;
  // Call it when idle.
  void finish();
  // Why the sink failed, once. The writer has then been abandoned.
  std::optional<wire::Cause> take_failure() { return std::exchange(failure_, std::nullopt); }

 private:
  struct Shared;

  void interrupt_write();

  std::shared_ptr<Shared> shared_;  // the thread may outlive this object, stuck in a write
  std::vector<Piece> pushed_;
  std::deque<wire::OutputTaken> credits_;  // one for each piece that is not yet written
  std::uint64_t bytes_pushed_ = 0;
  std::pair<std::uint64_t, int> progress_;  // the bytes written, and the sink's unread()
  Millis last_progress_ = 0;
  bool abandoned_ = false;
  std::optional<wire::Cause> failure_;
};

}  // namespace convene
