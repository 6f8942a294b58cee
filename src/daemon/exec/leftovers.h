// Ends the processes that one job's ranks have left running on this host, once the last rank has
// exited, and tells the user which they were.
//
// To kill them all at once would lose work: a compressor behind a shell's `>(...)` is still
// writing its file, and PyTorch's helper has yet to remove the ranks' shared memory. To wait for
// them all would let any server that a rank has started hold up the job. So how long a process has
// before its SIGTERM depends on how it is tied to the job.
#pragma once

#include <map>
#include <set>

#include "common/io/loop.h"
#include "common/os/fd.h"
#include "daemon/exec/orphans.h"

namespace convene::exec {

class Leftovers {
 public:
  struct Hooks {
    std::function<bool()> is_only_job;                    // on this host
    std::function<std::set<std::string>()> output_files;  // as /proc names them
    std::function<bool()> waits_for_reader;               // of the job's output
    std::function<void(std::string)> notify_user;
    io::Callback on_gone;
  };

  Leftovers(io::Loop& loop, JobNumber job, std::string host, Millis grace, Hooks hooks);

  // This pipe leads to a rank's standard input.
  void note_input(const Fd& pipe);
  // A rank has exited. `signal` is the last that its process group got to end it, or 0.
  void on_rank_exit(pid_t group, int signal);
  // The job is being ended, and its grace period is over at `kill_at`.
  void on_ending(Millis kill_at);
  // The last rank has exited.
  void begin();

 private:
  enum class Tie {
    session,    // it is still in the ranks' session
    filter,     // the same, and it or another of its group reads a pipe, as `tee` in `>(tee)` does
    finishing,  // the same, and that pipe has no writer left
    output,     // it has left that, but holds their output
    helper,     // it is known to clean up after them, and then to exit
    detached,   // none of these
  };

  struct Leftover : Orphan {
    Tie tie;
  };

  std::vector<Leftover> find_leftovers() const;
  bool is_ours(const Orphan& orphan) const;
  Tie tie_of(const Orphan& orphan) const;
  bool is_filter(const Orphan& orphan) const;
  Millis time_to_finish(Tie tie) const;
  Millis time_to_die(Tie tie) const;
  void look();
  bool advance(const Leftover& process, Millis now);
  int signal_had_by(const Orphan& orphan) const;
  void note_ended(const Leftover& process, int signal);
  void finish();

  const JobNumber job_;
  const std::string host_;
  const Millis grace_;
  Hooks hooks_;
  io::Timer next_look_;

  bool is_ending_ = false;
  Millis kill_at_ = 0;  // for every process, once it has begun or is ending
  Millis began_at_ = 0;
  Millis looked_at_ = 0;
  Millis pause_ = 1;
  std::set<ino_t> ranks_inputs_;
  std::map<pid_t, int> rank_groups_;       // with the signal that each has had
  std::map<pid_t, Millis> warned_groups_;  // with the time of each one's SIGTERM
  std::map<pid_t, Millis> killed_;
  std::map<pid_t, std::string> ended_;  // as the user is told of them
  bool has_told_of_wait_ = false;
  bool has_cut_work_short_ = false;
};

}  // namespace convene::exec
