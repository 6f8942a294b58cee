// The runs on this host that use --preimport. This runs on the loop.
#pragma once

#include <map>

#include "daemon/exec/binder.h"
#include "daemon/exec/python/warm_job.h"
#include "daemon/exec/services.h"

namespace convene::exec::python {

class WarmRuns {
 public:
  explicit WarmRuns(const Services& services) : services_(services) {}
  WarmRuns(const WarmRuns&) = delete;
  ~WarmRuns() { dismiss(); }

  // Null if the job's ranks are to start the ordinary way.
  std::shared_ptr<WarmJob> for_job(const wire::JobSpec& spec);
  // Tells the root if ranks of the job have had to start the ordinary way.
  void report(WarmJob& job);
  // This host is a spare, and `spec` places ranks on it.
  void warm_up(const wire::JobSpec& spec);
  void cool_down(JobNumber run);
  // The daemon is about to go.
  void dismiss();
  // Whether a spare's import still runs. One whose run has ended needs a moment to unwind.
  bool is_warming_up() const { return warm_ups_ > 0; }

 private:
  struct Entry {
    std::shared_ptr<WarmRun> run;
    std::unique_ptr<Binder> binder;  // of a spare, to learn how many CPUs a rank will have
  };

  Entry& entry_for(const wire::JobSpec& spec);
  void start_on_spare(const core::Job& job);

  const Services& services_;
  std::map<JobNumber, Entry> entries_;
  std::size_t warm_ups_ = 0;
};

}  // namespace convene::exec::python
