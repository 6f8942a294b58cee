// What is said when the same command is started on every host. Each copy of the command has a side
// program, convene-rendezvous, and those talk to each other. See docs/reference/rendezvous.md.
#pragma once

#include "common/wire/frame.h"
#include "common/wire/job.h"

namespace convene::wire::rendezvous {

inline constexpr std::uint32_t kAnyIndex = UINT32_MAX;

// From a follower to the leader, once the leader has answered its Hello.
struct Arrival {
  static constexpr Kind kKind = 240;
  std::uint32_t index = kAnyIndex;
  std::uint32_t copies = 0;  // in all, as this copy was told
  std::string name;          // its host's
  std::uint32_t ranks = 0;   // its --ppn, if that is a number
  std::string command;       // a digest of the programs, with their options
  std::string token;         // tells a copy that calls again from one that is started again
  std::string run_id;  // torchrun's --rdzv-id, since all of a user's jobs there have one secret
  std::uint32_t programs = 0;
  std::string shipped;  // the start of what its --ship names
  void fields(Fields& f) {
    f("index", index)("copies", copies)("name", name)("ranks", ranks)("command", command);
    f("token", token)("run_id", run_id)("programs", programs)("shipped", shipped);
  }
};

// From a command to its side program, first of all.
struct Meet {
  static constexpr Kind kKind = 241;
  std::string host;
  std::uint16_t port = 0;
  Bytes secret;
  Arrival self;
  std::uint32_t wanted = 0;  // the copies that are to run ranks; any others are spares
  std::uint32_t fewest = 0;  // with which the job may start
  Millis wait = 0;
  Millis last_call = 0;
  Millis grace = 0;
  Millis dead_after = 0;
  Millis host_wait = 0;
  bool has_restarts = false;
  bool may_lead = true;           // if it has no index
  std::string wait_option;        // by which the user can allow more time
  std::vector<Program> programs;  // as this copy was given them
  void fields(Fields& f) {
    f("host", host)("port", port)("secret", secret)("self", self)("wanted", wanted);
    f("fewest", fewest)("wait", wait)("last_call", last_call)("grace", grace);
    f("dead_after", dead_after)("host_wait", host_wait)("has_restarts", has_restarts);
    f("may_lead", may_lead)("wait_option", wait_option)("programs", programs);
  }
};

// From the leader to a follower that waits for the start.
struct Waiting {
  static constexpr Kind kKind = 242;
  std::string missing;  // "index 2", "indices 2-3,7"
  void fields(Fields& f) { f("missing", missing); }
};

// From the leader's side program to its command, which then starts the tree and sends a Bootstrap.
struct Gathered {
  static constexpr Kind kKind = 243;
  std::vector<Arrival> hosts;  // in the tree's order; those that have not come have no token
  std::uint32_t running = 0;   // so many of the first run ranks
  void fields(Fields& f) { f("hosts", hosts)("running", running); }
};

// From the leader to a follower.
struct Start {
  static constexpr Kind kKind = 244;
  std::string bootstrap;
  HostIndex host = 0;  // 0: the tree has no place for this copy
  bool has_restarts = false;
  std::vector<Program> other_programs;  // the leader's, if they differ from this copy's
  void fields(Fields& f) {
    f("bootstrap", bootstrap)("host", host)("has_restarts", has_restarts);
    f("other_programs", other_programs);
  }
};

// From a follower's command to the leader's.
struct Signalled {
  static constexpr Kind kKind = 245;
  std::int32_t signal = 0;
  std::uint32_t index = 0;
  bool insists = false;  // that copy has been told to end before
  void fields(Fields& f) { f("signal", signal)("index", index)("insists", insists); }
};

// For a command to tell its user.
struct Remark {
  static constexpr Kind kKind = 246;
  std::string text;
  void fields(Fields& f) { f("text", text); }
};

// How a copy is to exit. It comes from the leader's command, or from wherever things went wrong.
struct Outcome {
  static constexpr Kind kKind = 247;
  std::int32_t status = 0;
  std::string message;
  void fields(Fields& f) { f("status", status)("message", message); }
};

}  // namespace convene::wire::rendezvous
