// convene-recorder: the reader of the detached runs that were submitted on this host. Its daemon
// starts it, with a control connection as its standard input. It writes each run's log, files,
// report and history, and then tells the root that the run is stored. It keeps nothing of a queued
// run.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/history_files.h"
#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/log_segments.h"
#include "client/cli/launch/follower.h"
#include "client/cli/tree/registry.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

JobNumber run_of(const wire::Frame& frame) {
  struct NamesRun {
    JobNumber run = 0;
    void fields(wire::Fields& f) { f("run", run); }
  };
  struct HasJob {
    NamesRun job;
    void fields(wire::Fields& f) { f("job", job); }
  };
  const bool has_job = frame.is<wire::JobPlaced>() || frame.is<wire::AttemptEnded>() ||
                       frame.is<wire::Evidence>() || frame.is<wire::RunEnded>();
  return has_job ? frame.as<HasJob>().job.run : frame.as<NamesRun>().run;
}

class Recorder {
 public:
  Recorder() : control_(Fd(STDIN_FILENO), "", /*is_introduced=*/true) {}

  void run() try {
    tree_ = control_.call<wire::TreeState>(wire::DescribeTree{false}, kForever).value();
    for (;; wait()) {
      do {
        if (!take_events()) return write_what_is_left();
        advance_all();
      } while (has_paused_ && ended_ < kMostEnded);
    }
  } catch (const DaemonLost&) {
    write_what_is_left();
  }

 private:
  struct Run {
    std::string state_directory;
    std::unique_ptr<Follower> follower;  // null once it has failed, as for want of descriptors
    wire::Cause problem;                 // why it has
    std::optional<wire::RunSummary> ended;
    std::shared_ptr<SegmentSink::Loss> loss = std::make_shared<SegmentSink::Loss>();
  };

  // A run holds threads and descriptors until it is stored, and a whole queue may end at once.
  static constexpr std::size_t kMostEnded = 32;

  // Gives false when it is time to end.
  bool take_events() {
    while (!(has_paused_ = ended_ >= kMostEnded)) {
      const auto frame = control_.next();
      if (!frame) break;
      if (frame->is<wire::Close>()) return false;
      if (frame->is<wire::RecordRun>()) {
        on_record(frame->as<wire::RecordRun>());
      } else {
        on_event(*frame);
      }
      ended_ += frame->is<wire::RunEnded>() ? 1 : 0;
    }
    return true;
  }

  void advance_all() {
    ended_ = 0;
    for (auto at = runs_.begin(); at != runs_.end();) {
      const bool is_stored = store_if_ended(at->first, at->second);
      ended_ += !is_stored && at->second.ended ? 1 : 0;
      at = is_stored ? runs_.erase(at) : std::next(at);
    }
  }

  void on_record(const wire::RecordRun& record) {
    const wire::JobSummary& job = record.run.job;
    if (!registration_ && control_.ident().host == kRootHost) {
      registration_.emplace(
          describe_own_tree(tree_.id, tree_.pool, tree_.pool.empty() ? job.name : "", getpid()));
    }
    if (job.id.empty()) return;
    auto instructions = wire::decode<Instructions>(record.instructions);
    const JobLogs logs(instructions.state_directory);
    if (record.step == wire::RecordRun::Step::note) {
      logs.write({record.run, tree_.pool, job.id});
      return;
    }
    Run& run = runs_[job.number] = {instructions.state_directory};
    if (record.step == wire::RecordRun::Step::conclude)
      instructions = {.is_array = instructions.is_array};
    guard(job.number, run, [&] {
      run.follower = std::make_unique<Follower>(instructions);
      run.follower->output().redirect(
          std::make_unique<SegmentSink>(logs.directory_of(job.id), run.loss));
      run.follower->connect(
          control_, tree_,
          record.run.has_ended() ? wire::RunSummary{{.number = job.number}} : record.run);
    });
  }

  // What goes wrong with one run fails that run alone.
  template <class Work>
  void guard(JobNumber number, Run& run, Work work) try {
    work();
  } catch (const Error& error) {
    run.follower.reset();
    run.problem = wire::own_failure(error.what());
    control_.send(wire::End{number, run.problem, SIGTERM, /*drops_output=*/true});
  }

  void on_event(const wire::Frame& frame) {
    const auto found = runs_.find(run_of(frame));
    if (found == runs_.end()) return;
    Run& run = found->second;
    if (frame.is<wire::RunEnded>()) run.ended = frame.as<wire::RunEnded>().run;
    if (run.follower) guard(found->first, run, [&] { run.follower->on_frame(frame); });
  }

  // Moves the run's output on. Gives whether the run has been stored.
  bool store_if_ended(JobNumber number, Run& run) {
    const JobLogs logs(run.state_directory);
    bool is_written = false;
    guard(number, run, [&] { is_written = run.follower && write(run, logs); });
    if (run.follower ? !is_written : !run.ended) return false;
    wire::RunSummary& ended = *run.ended;
    if (!run.follower && ended.job.cause.status == 0) ended.job.cause = run.problem;
    if (!run.follower)
      append_to_history_files(run.state_directory,
                              history_line_of_run(ended, tree_.pool, {ended.job, {}, {}}));
    const bool is_kept = logs.write(
        {ended, tree_.pool, wire::job_id(tree_.id, ended.shown != 0 ? ended.shown : number)});
    control_.send(wire::Stored{number, ended.job.cause, is_kept});
    control_.flush();
    logs.remove_old();
    return true;
  }

  // Gives whether the run has ended, and its output, report and history have been written.
  static bool write(Run& run, const JobLogs& logs) {
    Follower& follower = *run.follower;
    follower.advance();
    if (const std::string lines = follower.take_failed_lines(); !lines.empty())
      append_to_history_files(run.state_directory, lines);
    if (!follower.has_ended() || !follower.wind_up()) return false;
    const wire::JobSummary& job = follower.run().job;
    if (run.loss->bytes > 0)
      follower.set_outcome(with_loss(job.cause, *run.loss, logs.directory_of(job.id)));
    append_to_history_files(run.state_directory, follower.history_lines());
    run.ended = follower.run();
    return true;
  }

  static wire::Cause with_loss(const wire::Cause& cause, const SegmentSink::Loss& loss,
                               const std::string& directory) {
    const std::string text =
        fmt::format("{} of output could not be written to its log in {}: {}",
                    counted(loss.bytes, "byte"), printable(directory), describe_errno(loss.error));
    if (cause.status == 0) return wire::own_failure("the job succeeded, but " + text);
    return {cause.kind, cause.status, cause.text() + '\n' + text};
  }

  void wait() {
    std::vector<pollfd> waits;
    Millis deadline = kForever;
    for (const auto& [number, run] : runs_) {
      if (!run.follower) continue;
      run.follower->output().add_waits(waits);
      deadline = earlier(deadline, run.follower->output().deadline());
    }
    control_.wait(waits, deadline);
  }

  // No outcome is stored for these runs: only the root knows it, and that may go on without this
  // host.
  void write_what_is_left() {
    constexpr int kPause = 10;
    for (const auto& [number, run] : runs_) {
      if (!run.follower) continue;
      Follower& follower = *run.follower;
      follower.disconnect();
      follower.output().release_held();
      for (follower.advance(); !follower.output().is_drained(); follower.advance())
        poll(nullptr, 0, kPause);
    }
  }

  Control control_;
  wire::TreeState tree_;
  std::optional<Registration> registration_;
  std::map<JobNumber, Run> runs_;
  std::size_t ended_ = 0;    // runs that have ended, and are not yet stored
  bool has_paused_ = false;  // events are left
};

}  // namespace
}  // namespace convene

int main() try {
  // It ends with its daemon. A scheduler's signal to the whole step is meant for the ranks.
  for (int number = 1; number < NSIG; ++number) {
    if (number != SIGCHLD) signal(number, SIG_IGN);
  }
  umask(0);  // each run brings its own
  convene::Recorder().run();
  return 0;
} catch (const std::exception& error) {
  convene::say(error.what());
  return convene::wire::kOwnFailureStatus;
}
