// Starting a job's ranks from its run's warm processes. This runs on the threads of Children.
#pragma once

#include <memory>

#include "common/wire/job.h"
#include "daemon/exec/python/warm_process.h"

namespace convene::exec::python {

// What one run keeps on this host from job to job: a warm process for each of its programs.
class WarmRun {
 public:
  // The processes' folders begin with `folder_stem`.
  WarmRun(const wire::JobSpec& spec, std::string folder_stem);

  // Starts one if there is none, or if the one that there is is `outdated`.
  std::shared_ptr<WarmProcess> process_for(std::uint32_t program, Starter& starter,
                                           const RankOrder& order, const WarmProcess* outdated);

  const JobNumber number;
  std::atomic<bool> has_ended = false;

 private:
  const std::vector<std::string> modules_;
  const std::string folder_stem_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<WarmProcess>> processes_;  // by program
  std::uint32_t started_ = 0;
};

class WarmJob {
 public:
  // A job numbered 0 is a spare's: it gets its warm processes, but no ranks.
  WarmJob(std::shared_ptr<WarmRun> run, JobNumber number, bool is_restart);

  // As Starter::start, which it falls back on. Neither a pid nor a status means it was cancelled.
  StartResult start(Starter& starter, std::uint32_t program, const Command& command,
                    const Instance& instance);
  // The job is being ended with that signal.
  void cancel(int signal) { ending_signal_ = signal; }
  JobNumber run() const { return run_->number; }
  // Why it has fallen back. Empty if it has not, and after the first time.
  std::string take_reason();

 private:
  pid_t fork(Starter& starter, std::uint32_t program, const RankOrder& order);

  const std::shared_ptr<WarmRun> run_;
  const JobNumber number_;
  const bool is_restart_;
  std::atomic<int> ending_signal_ = -1;
  std::mutex mutex_;
  std::optional<std::string> reason_;
};

}  // namespace convene::exec::python
