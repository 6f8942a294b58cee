#pragma once

#include "client/cli/launch/batch.h"
#include "client/cli/launch/progress.h"
#include "client/cli/launch/signals.h"
#include "client/cli/launch/timing.h"

namespace convene {

class JobLog;
class Report;

// The loop of `convene run`: it joins this process's signals and streams to a batch of jobs.
class Launcher {
 public:
  Launcher(const RunOptions& options, Tree tree, JobOutput& output, Report* report, Timing& timing);
  ~Launcher();

  // Gives the exit status.
  int run();

 private:
  void serve_jobs();
  void take_frames();
  void advance_output();
  void wait();
  void drain_output();
  void take_signals();
  void interrupt(int signal);
  void suspend();
  void fail_with(const wire::Cause& cause);
  void detach();

  const RunOptions& options_;
  Tree tree_;
  Report* report_;
  Timing& timing_;
  Signals signals_;
  JobOutput& output_;
  JobInput input_;
  Batch batch_;
  Progress progress_;
  std::unique_ptr<JobLog> log_;

  bool connected_ = true;
  Millis interrupted_at_ = kForever;
  bool has_killed_ = false;
};

}  // namespace convene
