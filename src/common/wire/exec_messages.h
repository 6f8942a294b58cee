// `convene exec`: a command that runs beside a rank.
//
// The client and convene-inspect on the rank's host exchange the frames below. The daemons only
// carry their bytes: down in the `data` of a Query's Tunnel, and up in the bodies of Answers. An
// Answer with no body is the last. Each end takes at most kExecWindow bytes that it has not
// acknowledged, so no daemon has to hold more.
#pragma once

#include "common/base/ids.h"
#include "common/wire/frame.h"

namespace convene::wire {

inline constexpr std::size_t kExecWindow = 256 * limits::kKiB;

struct Tunnel {
  static constexpr std::string_view kTopic = "exec";
  enum class Step : std::uint8_t { open, data, close };
  Step step = Step::data;
  Rank rank = 0;
  Bytes data;
  void fields(Fields& f) { f("step", step)("rank", rank)("data", data); }
};

// The first frame, which the daemon adds.
struct ExecRank {
  static constexpr Kind kKind = 100;
  std::int32_t pid = 0;
  std::int32_t warden = 0;
  std::vector<std::string> env;
  void fields(Fields& f) { f("pid", pid)("warden", warden)("env", env); }
};

struct ExecSize {
  static constexpr Kind kKind = 101;
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
  void fields(Fields& f) { f("rows", rows)("columns", columns); }
};

struct ExecStart {
  static constexpr Kind kKind = 102;
  std::vector<std::string> argv;
  bool is_debugger = false;  // the pid of the rank's program is to be its last word
  bool has_terminal = false;
  std::string term;
  ExecSize size;
  void fields(Fields& f) {
    f("argv", argv)("is_debugger", is_debugger)("has_terminal", has_terminal)("term", term);
    f("size", size);
  }
};

struct ExecData {
  static constexpr Kind kKind = 103;
  std::int32_t fd = 0;  // 0, 1 or 2
  Bytes data;           // empty at the end of the input
  void fields(Fields& f) { f("fd", fd)("data", data); }
};

struct ExecTaken {
  static constexpr Kind kKind = 104;
  std::uint64_t bytes = 0;
  void fields(Fields& f) { f("bytes", bytes); }
};

struct ExecSignal {
  static constexpr Kind kKind = 105;
  std::int32_t signal = 0;
  void fields(Fields& f) { f("signal", signal); }
};

struct ExecEnded {
  static constexpr Kind kKind = 106;
  std::int32_t status = 0;
  std::string problem;  // if it could not be started
  void fields(Fields& f) { f("status", status)("problem", problem); }
};

}  // namespace convene::wire
