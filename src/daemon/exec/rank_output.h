#pragma once

#include <list>
#include <map>
#include <set>

#include "common/io/loop.h"
#include "common/os/fd.h"
#include "common/wire/control_messages.h"

namespace convene::exec {

// Reads the output of one job's ranks on this host, in whole lines. It reads only while it has
// credit, so a slow reader at the far end slows the ranks down.
//
// The start of a line is sent by itself when the rank pauses there, since it may be a prompt, but
// not when it is merely where the rank's buffer was full. A very long line is sent in pieces.
class RankOutput {
 public:
  // The data is borrowed for the call.
  using Deliver = std::function<void(Rank, wire::Stream, std::string_view data, bool last)>;

  using HasInput = std::function<bool(Rank)>;

  RankOutput(io::Loop& loop, std::size_t window, Deliver deliver, HasInput has_input);

  void add(Rank rank, wire::Stream stream, Fd fd);
  // Adds lines to a rank's standard error. False if too much is on its way already.
  bool insert(Rank rank, std::string_view text);
  void grant(std::uint64_t bytes);
  // Reads what a rank that has exited wrote last, as far as there is credit.
  void catch_up_with(Rank rank);
  // The end of its standard error, if it wrote that lately.
  std::string take_last_errors(Rank rank);
  // However old.
  std::string_view last_errors(Rank rank) const;
  // Reads what is left without waiting for the writers to close, then calls back.
  void drain(io::Callback on_drained);
  // From now on there is nobody to deliver to.
  void discard();
  // What a process that can still write to a rank's output has open, as /proc/PID/fd names it.
  std::set<std::string> writers_files() const;
  // Call when the last rank has exited.
  void on_ranks_gone() { delivered_by_ranks_ = delivered_; }
  // Whether a slow reader holds up what may still be the ranks' output, on its way through `tee`.
  bool waits_for_reader() const;

 private:
  struct Channel {
    Rank rank;
    wire::Stream stream;
    Fd fd;
    std::optional<io::Watch> readable;
    std::string partial;  // the start of a line
    bool partial_is_old = false;
    std::size_t last_read_size = 0;
    std::uint64_t open_line_size = 0;  // how much of an unfinished line has been delivered
    std::uint64_t line_opened_at = 0;  // by the count of all that was delivered
    bool is_enlarged = false;
    std::size_t read_while_draining = 0;
  };
  struct LastErrors {
    std::string text;
    Millis written_at = 0;
  };
  using ChannelAt = std::list<Channel>::iterator;

  bool has_credit(const Channel& channel) const;
  void resume_stalled();
  bool read_from(ChannelAt channel);
  void keep_end_of(std::string_view errors, Rank rank);
  void take(Channel& channel, std::string_view data, std::size_t fresh);
  void deliver(Channel& channel, std::string_view data, bool last = false);
  void close(ChannelAt channel);
  bool is_cut_by_full_buffer(const Channel& channel) const;
  void deliver_partial_lines();
  void continue_draining();

  io::Loop& loop_;
  Deliver deliver_;
  HasInput has_input_;
  const std::size_t window_;
  std::int64_t credit_;
  std::uint64_t delivered_ = 0;
  std::uint64_t delivered_by_ranks_ = 0;
  std::map<std::uint64_t, const Channel*> long_lines_;  // the open ones, by when they were opened
  bool discarding_ = false;
  std::map<Rank, LastErrors> last_errors_;
  std::list<Channel> channels_;
  std::vector<Channel*> stalled_;
  io::Timer partial_lines_due_;
  io::Callback on_drained_;
};

}  // namespace convene::exec
