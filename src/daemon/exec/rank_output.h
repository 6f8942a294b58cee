#pragma once

#include <list>

#include "common/io/loop.h"
#include "common/os/fd.h"
#include "common/wire/control_messages.h"

namespace convene::exec {

// Reads the output of one job's ranks on this host, in whole lines. It reads only while it has
// credit, so a slow reader at the far end slows the ranks down.
class RankOutput {
 public:
  // The data is borrowed for the call.
  using Deliver = std::function<void(Rank, wire::Stream, std::string_view data, bool last)>;

  RankOutput(io::Loop& loop, std::size_t window, Deliver deliver);

  void add(Rank rank, wire::Stream stream, Fd fd);
  // Adds lines to a rank's standard error. False if too much is on its way already.
  bool insert(Rank rank, std::string_view text);
  void grant(std::uint64_t bytes);
  // Reads what a rank that has exited wrote last, as far as there is credit.
  void catch_up_with(Rank rank);
  // Reads what is left without waiting for the writers to close, then calls back.
  void drain(io::Callback on_drained);
  // From now on there is nobody to deliver to.
  void discard();

 private:
  struct Channel {
    Rank rank;
    wire::Stream stream;
    Fd fd;
    std::optional<io::Watch> readable;
    std::string partial;        // the start of a line
    bool line_is_open = false;  // part of a line has been delivered
    bool partial_is_old = false;
    bool is_enlarged = false;
    std::size_t read_while_draining = 0;
  };
  using ChannelAt = std::list<Channel>::iterator;

  bool read_from(ChannelAt channel);
  void deliver(Channel& channel, std::string_view data, bool last = false);
  void close(ChannelAt channel);
  void deliver_partial_lines();
  void continue_draining();

  io::Loop& loop_;
  Deliver deliver_;
  std::int64_t credit_;
  bool discarding_ = false;
  std::list<Channel> channels_;
  std::vector<Channel*> stalled_;
  io::Timer partial_lines_due_;
  io::Callback on_drained_;
};

}  // namespace convene::exec
