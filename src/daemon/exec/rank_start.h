// Starting one rank's process. All of this may run off the loop.
#pragma once

#include <deque>

#include "daemon/exec/process.h"
#include "daemon/exec/services.h"

namespace convene::exec {

// Also starts what they promise: the port, and the store on it.
JobFacts facts_of(const core::Job& job, const Services& services);

// For a rank's standard output. On a terminal, libc flushes each line.
Pipe make_output(bool on_terminal);

// A rank's process and the daemon's ends of its descriptors, which are non-blocking.
struct StartedRank {
  StartResult result;
  Millis started_at = 0;
  Fd input;  // only if it reads the launcher's
  Fd output;
  Fd errors;
  Fd pmi;
};

// How to start each of a job's ranks on this host. It does not change, so threads can share it.
class RankRecipe {
 public:
  RankRecipe(const core::Job& job, const HostFacts& host, const JobFacts& facts);

  StartedRank start(Starter& starter, Rank rank, std::uint32_t local_rank) const;
  // For another process that is to run beside the rank, without its descriptors.
  std::vector<std::string> environment_of(Rank rank, std::uint32_t local_rank) const;

 private:
  struct Program {
    std::uint32_t index;
    Rank end;  // one past its last rank
    Environment environment;
    std::unique_ptr<Command> command;
  };

  const Program& program_of(Rank rank) const;

  std::vector<Program> programs_;
  std::vector<wire::RankBinding> bindings_;
  RankSet readers_;
  bool terminal_;
  bool pmi_on_terminal_;
  bool watch_;
  std::shared_ptr<python::WarmJob> warm_;
};

}  // namespace convene::exec
