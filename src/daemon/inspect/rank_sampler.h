// Samples one rank several times, and concludes how it behaved.
#pragma once

#include <memory>

#include "common/os/system.h"
#include "common/wire/inspect_messages.h"
#include "daemon/inspect/processes.h"
#include "daemon/inspect/python.h"
#include "daemon/inspect/thread_sample.h"
#include "daemon/inspect/traffic.h"
#include "daemon/inspect/watch_record.h"

namespace convene::inspect {

class RankSampler {
 public:
  RankSampler(const wire::RankReport& rank, const wire::LookRequest& request,
              const Processes& processes);

  // The one of the rank's processes whose threads are sampled.
  pid_t process() const { return process_; }
  void sample(const Deadline& deadline);
  void forget_all_but_last_sample();
  // Far more often than sample(), since it costs only a few loads.
  void read_watch_record();
  // At the start of the look and at its end. The sampler compares the two.
  void measure(const Processes& processes, const SocketBytes& sockets);
  // `earlier` is from the end of the last look, if that counts.
  wire::StacksReport conclude(const wire::RankMarks* earlier, const PythonStacks& python) const;
  const wire::RankMarks& marks() const { return marks_.back(); }

 private:
  // The threads that matter, the most telling first.
  using Sample = std::vector<ThreadSample>;
  struct Thread {
    std::optional<ThreadSample> idle;    // while it sleeps on, it need not be unwound again
    std::optional<std::uint64_t> calls;  // blocking_calls_of() it, when it was last stopped
    bool spins_for_a_library = false;
  };

  std::optional<ThreadSample> sample_thread(pid_t id, Thread& thread);
  std::size_t count(Doing doing) const;
  bool stays_in_one_call() const;
  bool has_moved(const wire::RankMarks& before, bool is_held) const;
  bool is_hung() const;
  wire::Behaviour behaviour(const wire::RankMarks* earlier) const;
  std::uint32_t percent_outside() const;
  const Sample* typical_sample() const;

  const wire::RankReport rank_;
  const wire::LookRequest& request_;
  const pid_t process_;
  const bool may_trace_;
  std::unique_ptr<AddressSpace> space_;
  std::optional<WatchRecord> watch_record_;
  std::map<pid_t, Thread> threads_;
  std::vector<Sample> samples_;
  std::size_t missed_samples_ = 0;  // a thread that ran could not be read
  std::vector<wire::RankMarks> marks_;
  std::size_t readings_ = 0;
  std::size_t readings_outside_ = 0;
  std::size_t times_on_disk_ = 0;
  bool has_other_program_threads_ = false;
  bool has_children_ = false;
  bool is_stopped_ = false;
  bool waits_for_user_ = false;
};

}  // namespace convene::inspect
