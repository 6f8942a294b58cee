#pragma once

#include <map>

#include "client/cli/tree/control.h"

namespace convene {

// Sends the launcher's standard input to a job, no faster than its ranks take it.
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

  JobNumber job_ = 0;
  std::map<HostIndex, std::uint64_t> taken_;  // by the hosts that still read
  std::uint64_t sent_ = 0;
  Millis paused_until_ = 0;
  std::optional<Fd> reopened_;
  std::string buffer_;
};

}  // namespace convene
