// What the launcher and the other commands say to a tree. See docs/internals/daemon.md.
//
// A control connection starts with an Ident and may be made to any daemon, which relays it to the
// root. A request's reply has its kind and tag; events have tag 0.
#pragma once

#include "common/wire/rank_messages.h"

namespace convene::wire {

// What the Ident of a control connection gives as its version. It changes with the meaning of any
// request here, except for those by which a launcher runs a job on a tree that it has started.
inline constexpr std::uint32_t kControlVersion = 2;

enum class HostState : std::uint8_t { starting, up, lost };

struct Host {
  std::string name;
  std::string user;         // for ssh; usually empty
  std::uint32_t slots = 0;  // on the root, 0 means that it only leads
  bool slot_per_cpu = false;
  bool spare = false;  // it stands ready for a restart, and nothing waits for it to start
  void fields(Fields& f) {
    f("name", name)("user", user)("slots", slots)("slot_per_cpu", slot_per_cpu)("spare", spare);
  }
};

// The second frame on the connection that `convened --root` inherits. Other requests may follow at
// once. The reply, a TreeState, comes when all hosts are up or one cannot be started.
struct TreeSpec {
  static constexpr Kind kKind = 32;
  std::vector<Host> hosts;       // the first is the root's own, whether or not it runs ranks
  std::string launcher = "ssh";  // "slurm", or "manual": the client gets a Bootstrap
  std::vector<std::string> rsh;  // the command, if not plain ssh
  std::uint32_t fanout = 16;
  Millis dead_after = 15000;
  // If it is longer, it holds for a host whose jobs could not go on without it.
  Millis patience = 0;
  std::string pool;  // if it has a name, the tree outlives this connection once it is up
  std::vector<std::string> interfaces;  // see choose_interfaces
  std::uint16_t first_port = 0;         // both 0: any
  std::uint16_t last_port = 0;
  void fields(Fields& f) {
    f("hosts", hosts)("launcher", launcher)("rsh", rsh)("fanout", fanout);
    f("dead_after", dead_after)("patience", patience)("pool", pool);
    f("interfaces", interfaces)("first_port", first_port)("last_port", last_port);
  }
};

struct HostSummary {
  std::string name;
  HostState state = HostState::starting;
  std::uint32_t slots = 0;
  std::uint32_t busy = 0;
  std::uint32_t cpus = 0;
  std::string problem;   // why it was lost
  bool drained = false;  // it takes no more jobs; once it has left, it counts as lost
  void fields(Fields& f) {
    f("name", name)("state", state)("slots", slots)("busy", busy)("cpus", cpus)("problem", problem);
    f("drained", drained);
  }
};

// The reply to TreeSpec, DescribeTree, Watch, Resize, Grow, Drain and Close.
struct TreeState {
  std::string id;
  std::string pool;
  std::string launcher;
  std::vector<HostSummary> hosts;
  // Those that were asked about. One that has ended is listed until it has been stored.
  std::vector<RunSummary> runs;
  std::vector<JobSummary> jobs;  // of those runs, from their placing to the end of their attempt
  Cause cause;                   // why the first host was lost
  bool slot_per_gpu = false;
  void fields(Fields& f) {
    f("id", id)("pool", pool)("launcher", launcher);
    f("hosts", hosts)("runs", runs)("jobs", jobs)("cause", cause)("slot_per_gpu", slot_per_gpu);
  }
};

struct DescribeTree {
  static constexpr Kind kKind = 33;
  bool with_runs = true;
  std::string wanted;  // only the runs that have this id, name or Slurm job, or a job with it
  void fields(Fields& f) { f("with_runs", with_runs)("wanted", wanted); }
};

// Ends every job, then the tree. The root replies, and hangs up once its children have gone.
// Closing the first connection does the same, unless the tree is a pool or has a detached run.
struct Close {
  static constexpr Kind kKind = 34;
  void fields(Fields&) {}
};

// The run's events go to this connection, and the run ends if the connection closes. Those of a
// detached run go to a recorder instead.
struct Submit {
  static constexpr Kind kKind = 35;
  JobSpec spec;
  IndexSet array;
  Millis timeout = 0;  // for each job, with all of its attempts; 0 is no limit
  bool detached = false;
  Bytes instructions;            // for the recorder; the daemons do not read them
  std::string output_directory;  // two runs with the same one are never in the tree at once
  bool only_place =
      false;  // reply with where the job would go if no slot were busy, and run nothing
  void fields(Fields& f) {
    f("spec", spec)("array", array)("timeout", timeout)("detached", detached);
    f("instructions", instructions)("output_directory", output_directory)("only_place", only_place);
  }
};

struct Submitted {
  std::string error;  // if it was refused
  JobNumber run = 0;
  std::string id;
  JobSpec placed;  // with `only_place`
  void fields(Fields& f) { f("error", error)("run", run)("id", id)("placed", placed); }
};

// Gives hosts of a pool their slots.
struct Resize {
  static constexpr Kind kKind = 44;
  std::vector<std::uint32_t> slots;  // one count for each of `hosts`
  bool slot_per_gpu = false;         // then a rank gets a GPU unless its job says how many
  HostSet hosts;
  void fields(Fields& f) { f("slots", slots)("slot_per_gpu", slot_per_gpu)("hosts", hosts); }
};

// Adds hosts to a pool, or takes back members that have these very names. One with no slots gets
// what the pool's other hosts have. The reply comes when each is up or cannot be started.
struct Grow {
  static constexpr Kind kKind = 45;
  std::vector<Host> hosts;
  void fields(Fields& f) { f("hosts", hosts); }
};

// These hosts take no more jobs, and leave the pool when they have none. The reply comes at once.
struct Drain {
  static constexpr Kind kKind = 46;
  HostSet hosts;
  void fields(Fields& f) { f("hosts", hosts); }
};

// Requests without a reply.

// SIGSTOP holds until SIGCONT, also for ranks that start meanwhile. Any other signal reaches only
// the jobs that have been launched.
struct Signal {
  static constexpr Kind kKind = 36;
  JobNumber run = 0;  // or one job of an array; 0: all that this connection has submitted
  std::int32_t signal = 0;
  void fields(Fields& f) { f("run", run)("signal", signal); }
};

// Sends `signal`, and SIGKILL after the grace period. A second End with SIGKILL cuts that short.
// RunEnded follows even if a host is silent, and a Notice names that host.
struct End {
  static constexpr Kind kKind = 37;
  JobNumber run = 0;  // or one job of an array; 0: all that this connection has submitted
  Cause cause;
  std::int32_t signal = 15;   // 0 if the ranks have already been told
  bool drops_output = false;  // its reader gives no more bytes back
  void fields(Fields& f) {
    f("run", run)("cause", cause)("signal", signal)("drops_output", drops_output);
  }
};

// At most kInputWindow bytes past the smallest InputTaken of the hosts that have a reader.
inline constexpr std::size_t kInputWindow = limits::kMiB;
struct Input {
  static constexpr Kind kKind = 38;
  JobNumber job = 0;
  Bytes data;  // empty at the end
  void fields(Fields& f) { f("job", job)("data", data); }
};

// Every Output's bytes must be given back, or that host's ranks stall.
struct OutputTaken {
  static constexpr Kind kKind = 39;
  JobNumber job = 0;
  HostIndex host = 0;
  std::uint64_t bytes = 0;
  JobNumber run = 0;  // an array starts no job while much of its output is unread
  void fields(Fields& f) { f("job", job)("host", host)("bytes", bytes)("run", run); }
};

// Each host that is up sends one Answer. The client decides how long to wait for them.
struct Query {
  static constexpr Kind kKind = 40;
  std::string topic;  // see daemon/app/queries.cpp
  JobNumber job = 0;
  Bytes argument;
  HostSet hosts;             // none: all
  std::uint32_t ticket = 0;  // the client's, repeated in each Answer
  std::uint64_t client = 0;  // the root fills it in
  void fields(Fields& f) {
    f("topic", topic)("job", job)("argument", argument)("hosts", hosts)("ticket", ticket);
    f("client", client);
  }
};

// Asks for the RunEnded of a run or of one job of an array, or with 0 of every run from now on. The
// reply lists what is watched: whatever it does not list, or lists as ended, sends no event.
struct Watch {
  static constexpr Kind kKind = 41;
  JobNumber run = 0;
  // Also send the run's output and messages, from its start. The job never waits for this
  // connection, which is told with a Notice if it has missed any.
  bool with_output = false;
  void fields(Fields& f) { f("run", run)("with_output", with_output); }
};

// From whoever stores a run that has ended, after which the root forgets it. It has no reply.
struct Stored {
  static constexpr Kind kKind = 43;
  JobNumber run = 0;
  Cause outcome;     // which the loss of output may have made a failure
  bool kept = true;  // or else the record could not be written, and the root must answer for it
  void fields(Fields& f) { f("run", run)("outcome", outcome)("kept", kept); }
};

// Events.

// A job of the run has its hosts. It comes before any of that job's output.
struct JobPlaced {
  static constexpr Kind kKind = 48;
  JobSummary job;
  std::vector<std::string> names;  // of its hosts, by index, once the pool has grown
  void fields(Fields& f) { f("job", job)("names", names); }
};

// All of its ranks run.
struct JobStarted {
  static constexpr Kind kKind = 49;
  JobNumber job = 0;
  JobNumber run = 0;
  void fields(Fields& f) { f("job", job)("run", run); }
};

enum class Stream : std::uint8_t { out = 1, err = 2 };

// Whole lines, unless a line is very long or its rank has paused in the middle of it.
struct Output {
  static constexpr Kind kKind = 50;
  JobNumber job = 0;
  JobNumber run = 0;
  HostIndex host = 0;
  Rank rank = 0;
  Stream stream = Stream::out;
  bool last = false;  // set if the stream ends in the middle of a line
  Bytes data;
  void fields(Fields& f) {
    f("job", job)("run", run)("host", host)("rank", rank)("stream", stream)("last", last);
    f("data", data);
  }
};

struct InputTaken {
  static constexpr Kind kKind = 51;
  JobNumber job = 0;
  HostIndex host = 0;
  std::uint64_t total = 0;  // since the start
  bool closed = false;      // no rank there reads any more
  void fields(Fields& f) { f("job", job)("host", host)("total", total)("closed", closed); }
};

struct RankExits {
  static constexpr Kind kKind = 52;
  JobNumber job = 0;
  JobNumber run = 0;
  std::vector<RankExit> exits;
  void fields(Fields& f) { f("job", job)("run", run)("exits", exits); }
};

// Something to tell the user that is not the cause of the end. Safe to print.
struct Notice {
  static constexpr Kind kKind = 53;
  JobNumber job = 0;
  std::string message;
  JobNumber run = 0;  // the root fills in these two
  std::uint32_t index = kNoIndex;
  void fields(Fields& f) { f("job", job)("message", message)("run", run)("index", index); }
};

// An attempt's first cause, once. The attempt is ending, unless it keeps going.
struct JobFailed {
  static constexpr Kind kKind = 54;
  JobNumber run = 0;
  JobNumber job = 0;  // the attempt's first
  std::uint32_t index = kNoIndex;
  Cause cause;
  void fields(Fields& f) { f("run", run)("job", job)("index", index)("cause", cause); }
};

// The whole run is being ended, and starts no more jobs. Once.
struct RunStopped {
  static constexpr Kind kKind = 42;
  JobNumber run = 0;
  Cause cause;
  void fields(Fields& f) { f("run", run)("cause", cause); }
};

// Ranks that were told to end some time ago still run.
struct Lingering {
  static constexpr Kind kKind = 61;
  JobNumber run = 0;
  JobNumber job = 0;
  RankSet ranks;
  Millis grace = 0;
  void fields(Fields& f) { f("run", run)("job", job)("ranks", ranks)("grace", grace); }
};

// What follows an attempt.
enum class Sequel : std::uint8_t {
  none,
  restart,
  move,     // it could not start, so it does not count, and other hosts will be tried
  stopped,  // nothing: it was ended with the whole run
};

// An attempt's ranks have gone, and all their output has been sent.
struct AttemptEnded {
  static constexpr Kind kKind = 59;
  JobSummary job;  // its first, with the attempt's cause
  Sequel sequel = Sequel::none;
  void fields(Fields& f) { f("job", job)("sequel", sequel); }
};

// The run's last event.
struct RunEnded {
  static constexpr Kind kKind = 55;
  RunSummary run;
  IndexSet unfinished;  // the indices of an array that did not succeed
  void fields(Fields& f) {
    run.fields(f);
    f("unfinished", unfinished);
  }
};

// To a recorder, when a detached run is submitted, and again before any other event of it.
struct RecordRun {
  static constexpr Kind kKind = 62;
  enum class Step : std::uint8_t { note, follow, conclude };  // `conclude`: only RunEnded will come
  Step step = Step::note;
  RunSummary run;
  Bytes instructions;
  void fields(Fields& f) { f("step", step)("run", run)("instructions", instructions); }
};

struct Answer {
  static constexpr Kind kKind = 56;
  std::uint64_t client = 0;
  std::uint32_t ticket = 0;
  HostIndex host = 0;
  std::string error;
  Bytes body;
  void fields(Fields& f) {
    f("client", client)("ticket", ticket)("host", host)("error", error)("body", body);
  }
};

// What a job was doing when its time ran out, or when it was found to have stalled. If that ends
// the job, the cause follows.
struct Evidence {
  static constexpr Kind kKind = 60;
  JobSummary job;
  TreeState tree;
  std::vector<Answer> answers;  // each host's, to a Query for "ranks"
  Bytes stacks;                 // a StacksReport
  Millis stalled_for = 0;
  bool is_notice = false;  // the job goes on, and its user is to be told now
  void fields(Fields& f) {
    f("job", job)("tree", tree)("answers", answers)("stacks", stacks);
    f("stalled_for", stalled_for)("is_notice", is_notice);
  }
};

// Sent on every link and control connection that is otherwise idle, at this interval.
struct Heartbeat {
  static constexpr Kind kKind = 57;
  Millis dead_after = 0;
  static Millis interval(Millis silence) { return silence >= 10000 ? 1000 : silence / 10 + 1; }
  void fields(Fields& f) { f("dead_after", dead_after); }
};

// With the manual launcher: the line to give each `convened --join`. It holds the tree's secret.
struct Bootstrap {
  static constexpr Kind kKind = 58;
  std::string line;
  void fields(Fields& f) { f("line", line); }
};

}  // namespace convene::wire
