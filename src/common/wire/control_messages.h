// What the launcher and the other commands say to a tree. See docs/daemon.md.
//
// A control connection starts with an Ident and may be made to any daemon, which relays it to the
// root. A request's reply has its kind and tag; events have tag 0.
#pragma once

#include "common/wire/rank_messages.h"

namespace convene::wire {

enum class HostState : std::uint8_t { starting, up, lost };

struct Host {
  std::string name;
  std::string user;         // for ssh; usually empty
  std::uint32_t slots = 0;  // on the root, 0 means that it only leads
  bool slot_per_cpu = false;
  void fields(Fields& f) {
    f("name", name)("user", user)("slots", slots)("slot_per_cpu", slot_per_cpu);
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
  std::string pool;  // if it has a name, the tree outlives this connection once it is up
  void fields(Fields& f) {
    f("hosts", hosts)("launcher", launcher)("rsh", rsh)("fanout", fanout);
    f("dead_after", dead_after)("pool", pool);
  }
};

struct HostSummary {
  std::string name;
  HostState state = HostState::starting;
  std::uint32_t slots = 0;
  std::uint32_t busy = 0;
  std::string problem;  // why it was lost
  void fields(Fields& f) {
    f("name", name)("state", state)("slots", slots)("busy", busy)("problem", problem);
  }
};

// The reply to TreeSpec, DescribeTree, Watch and Close.
struct TreeState {
  std::string id;
  std::string pool;
  std::vector<HostSummary> hosts;
  std::vector<JobSummary> jobs;  // those that have not ended
  std::uint64_t runs_ended = 0;
  std::uint64_t runs_failed = 0;
  Cause cause;                     // why the first host was lost
  std::vector<JobNumber> batches;  // those that have not ended, even if they have no job just now
  void fields(Fields& f) {
    f("id", id)("pool", pool)("hosts", hosts)("jobs", jobs)("runs_ended", runs_ended);
    f("runs_failed", runs_failed)("cause", cause)("batches", batches);
  }
};

struct DescribeTree {
  static constexpr Kind kKind = 33;
  void fields(Fields&) {}
};

// Ends every job, then the tree. The root replies, and hangs up once its children have gone.
// Closing the first connection does the same, unless the tree is a pool.
struct Close {
  static constexpr Kind kKind = 34;
  void fields(Fields&) {}
};

// The run's events go to this connection, and it is ended if the connection closes.
struct Submit {
  static constexpr Kind kKind = 35;
  JobSpec spec;
  void fields(Fields& f) { f("spec", spec); }
};

struct Submitted {
  std::string error;  // if it was refused
  JobNumber run = 0;
  std::string id;
  void fields(Fields& f) { f("error", error)("run", run)("id", id); }
};

// Requests without a reply.

// SIGSTOP holds until SIGCONT, also for ranks that start meanwhile. Any other signal reaches only
// the jobs that have been launched.
struct Signal {
  static constexpr Kind kKind = 36;
  JobNumber run = 0;  // 0: all that this connection has submitted
  std::int32_t signal = 0;
  void fields(Fields& f) { f("run", run)("signal", signal); }
};

// Sends `signal`, and SIGKILL after the grace period. A second End with SIGKILL cuts that short.
// RunEnded follows even if a host is silent, and a Notice names that host.
struct End {
  static constexpr Kind kKind = 37;
  JobNumber run = 0;  // 0: all that this connection has submitted
  Cause cause;
  std::int32_t signal = 15;  // 0 if the ranks have already been told
  void fields(Fields& f) { f("run", run)("cause", cause)("signal", signal); }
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
  void fields(Fields& f) { f("job", job)("host", host)("bytes", bytes); }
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

// Asks for the RunEnded of a run, or with 0 of every run from now on. The reply is a TreeState: a
// run that it does not list has already ended. With `batch`, it asks for that one's BatchEnded
// instead.
struct Watch {
  static constexpr Kind kKind = 41;
  JobNumber run = 0;
  JobNumber batch = 0;
  void fields(Fields& f) { f("run", run)("batch", batch); }
};

// Requests without a reply, which the root passes on as events.

// An End for each run of the batch. It goes on to the launcher, which is to submit no more.
struct EndBatch {
  static constexpr Kind kKind = 42;
  JobNumber batch = 0;
  Cause cause;
  std::int32_t signal = 15;
  void fields(Fields& f) { f("batch", batch)("cause", cause)("signal", signal); }
};

// From a launcher after its last job, for those who watch. The root speaks for one that has gone.
struct BatchEnded {
  static constexpr Kind kKind = 43;
  Cause outcome;
  JobNumber batch = 0;  // the root fills it in
  void fields(Fields& f) { f("outcome", outcome)("batch", batch); }
};

// Events.

// A job of the run has its hosts. It comes before any of that job's output.
struct JobPlaced {
  static constexpr Kind kKind = 48;
  JobSummary job;
  void fields(Fields& f) { f("job", job); }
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
  JobNumber run = 0;
  std::string message;
  void fields(Fields& f) { f("run", run)("message", message); }
};

// The run's first cause, once. The run is ending, unless it keeps going.
struct RunFailed {
  static constexpr Kind kKind = 54;
  JobNumber run = 0;
  Cause cause;
  void fields(Fields& f) { f("run", run)("cause", cause); }
};

// The run's last event: its ranks have gone and all their output has been sent.
struct RunEnded {
  static constexpr Kind kKind = 55;
  JobSummary job;  // the submitted one, with the run's cause
  void fields(Fields& f) { f("job", job); }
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
