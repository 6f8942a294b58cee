// A look at a job: several samples of its ranks' stacks, and what each rank did meanwhile. Unlike
// other queries, it has one Answer, which the daemons merge on its way up. See
// docs/reference/why.md.
#pragma once

#include "common/wire/frame.h"
#include "common/wire/mpi_calls.h"

namespace convene::wire {

// The argument of the Query.
struct Look {
  Millis window = 2000;     // over which the samples are spread
  Millis patience = 20000;  // after the window; then a host sends what it has
  bool is_asked = true;     // or else it must leave alone any thread that it might disturb
  bool with_python = true;
  bool since_last = false;  // a rank has also worked if it has changed since the last such look
  // Throws unless its times are such that a daemon should spend them.
  void check() const;
  Millis longest() const { return window + patience; }
  void fields(Fields& f) {
    f("window", window)("patience", patience)("is_asked", is_asked);
    f("with_python", with_python)("since_last", since_last);
  }
};

// What a rank did during a look.
enum class Behaviour : std::uint8_t {
  unknown,      // it ran, but could not be sampled
  working,      // it computed, moved data or completed calls
  held,         // it stayed inside one call that needs other ranks
  polling,      // it waited for a GPU, or tested for a message, and nothing came
  asleep,       // outside any such call, until a timer or something outside the job wakes it
  hung,         // likewise, but on a lock or in a very long sleep
  needs_input,  // or needs its output to be read
  needs_disk,   // a long fsync and a dead file server look alike
  stopped,
};

struct BehaviourGroup {
  RankSet ranks;
  Behaviour behaviour = Behaviour::unknown;
  std::uint32_t percent_outside = 0;  // of its time that it spent outside communication
  void fields(Fields& f) {
    f("ranks", ranks)("behaviour", behaviour)("percent_outside", percent_outside);
  }
};

struct StackFrame {
  std::string function;  // empty if it is unknown
  std::string place;     // "halo.c:42", or else "libhalo.so+0x1f2c"
  bool is_own = false;   // it is the program's code, and not that of a system library
  // "exchange (halo.c:42)", safe to print.
  std::string text() const;
  void fields(Fields& f) { f("function", function)("place", place)("is_own", is_own); }
};

// Whether a thread that sleeps in this function waits for a lock.
bool is_lock_call(std::string_view function);

struct StackGroup {
  RankSet ranks;
  std::vector<StackFrame> frames;  // innermost first, from the program's call into a library
  std::string error;               // why there are none
  bool is_main_thread = true;
  bool is_telling = true;  // of the rank's threads, this one says most about what it does
  void fields(Fields& f) {
    f("ranks", ranks)("frames", frames)("error", error)("is_main_thread", is_main_thread);
    f("is_telling", is_telling);
  }
};

// The standard error of a rank that hangs ends with this Python exception.
struct RaisedException {
  Rank rank = 0;
  std::string quote;  // safe to print
  void fields(Fields& f) { f("rank", rank)("quote", quote); }
};

struct StacksReport {
  static constexpr std::string_view kTopic = "stacks";
  static constexpr std::size_t kMostStacks = 1000;  // the commonest and the rarest are kept
  HostSet hosts;                                    // that have answered
  std::vector<BehaviourGroup> behaviours;
  std::vector<StackGroup> stacks;           // the largest group first
  std::vector<MpiCall> calls;               // with --watch, of the ranks that are held
  std::vector<RaisedException> exceptions;  // only the first few
  RankSet lack_py_spy;
  RankSet watched;  // their `percent_outside` comes from --watch

  // Joins the groups that are equal.
  void merge(StacksReport other);
  RankSet ranks_that_are(Behaviour behaviour) const;
  // No rank has done anything, and none has a good reason for that.
  bool is_still() const;
  void fields(Fields& f) {
    f("hosts", hosts)("behaviours", behaviours)("stacks", stacks)("calls", calls);
    f("exceptions", exceptions)("lack_py_spy", lack_py_spy)("watched", watched);
  }
};

// To the parent: the merged report of a host and those below it. It is lost with a broken link.
struct Gathered {
  static constexpr Kind kKind = 94;
  std::uint64_t client = 0;
  std::uint32_t ticket = 0;
  StacksReport report;
  void fields(Fields& f) { f("client", client)("ticket", ticket)("report", report); }
};

// From a client, with no reply: each running job's reader is to get Evidence of what it does now.
struct Examine {
  static constexpr Kind kKind = 47;
  void fields(Fields&) {}
};

}  // namespace convene::wire
