#pragma once

#include <map>
#include <set>

#include "client/cli/tree/control.h"

namespace convene {

// Sends the launcher's standard input to a job, no faster than its ranks take it.
//
// A job that never reads must leave its input to whoever comes next, as the body of a `while read`
// loop does. So the start of a file or a pipe is only peeked at, and is consumed when the daemon
// says that a rank has read from it.
class JobInput {
 public:
  // For a later attempt at the job, a file is read again from where the first began.
  void begin(JobNumber job, const HostSet& reading_hosts);
  void end() { taken_.clear(); }
  void on_taken(const wire::InputTaken& taken);

  // When this is readable, call forward().
  pollfd wait() const;
  Millis deadline() const;
  // Throws Error if the input cannot be read.
  void forward(Control& control);

 private:
  std::size_t room() const;
  bool is_paused() const;
  int source();
  ssize_t peek();

  JobNumber job_ = 0;
  std::map<HostIndex, std::uint64_t> taken_;  // by the hosts that still read
  // A host's ranks may exit while another host is still starting its own.
  std::set<std::pair<JobNumber, HostIndex>> closed_before_begin_;
  std::uint64_t sent_ = 0;
  bool has_only_peeked_ = false;  // what has been sent is still in standard input
  Millis paused_until_ = 0;
  std::optional<Fd> reopened_;
  std::string buffer_;
};

}  // namespace convene
