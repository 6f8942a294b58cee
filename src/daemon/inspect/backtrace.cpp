#include "daemon/inspect/backtrace.h"

#include <cerrno>

#include "common/base/text.h"
#include "common/os/capture.h"

namespace convene::inspect {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr char kOutOfTime[] = "the time ran out";

Capture run_debugger(std::vector<std::string> words, const Deadline& deadline) {
  Capture debugger{std::move(words), current_environment()};
  run_and_capture({&debugger, 1}, "", deadline.remaining());
  return debugger;
}

// Without the symbol's version, or a C++ function's parameters.
std::string plain_name(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@'));
  int depth = 0;
  for (std::size_t at = symbol.rfind(')'); at != kNowhere && at > 0; --at) {
    depth += symbol[at] == ')' ? 1 : symbol[at] == '(' ? -1 : 0;
    if (depth == 0) return std::string(trim(symbol.substr(0, at)));
  }
  return symbol == "??" ? "" : std::string(symbol);
}

// What follows "#3  0x00007f5e8a4c1d2f".
std::string_view after_address(std::string_view line) {
  const auto skip_word = [&] { line = trim(line.substr(std::min(line.find(' '), line.size()))); };
  skip_word();
  if (line.starts_with("0x")) skip_word();
  return line;
}

std::string why_no_frames(const Capture& debugger) {
  const std::string output = debugger.out + debugger.err;
  if (output.find("not permitted") != kNowhere) {
    return "tracing is not permitted (see kernel.yama.ptrace_scope), or a debugger is attached";
  }
  if (debugger.timed_out) return kOutOfTime;
  return std::string(split(trim(output), '\n').back());
}

}  // namespace

// "#1  0x000055d4 main - /opt/halo", then perhaps "    /opt/halo.c:42:3".
std::vector<wire::StackFrame> parse_eu_stack(std::string_view output) {
  std::vector<wire::StackFrame> frames;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with('#')) {
      const std::string rest = ' ' + std::string(after_address(line));
      const std::size_t dash = rest.rfind(" - ");
      frames.push_back({plain_name(trim(std::string_view(rest).substr(0, dash))),
                        dash == kNowhere ? "" : std::string(base_name(rest.substr(dash + 3)))});
    } else if (line.starts_with("    ") && !frames.empty()) {
      const std::string_view place = base_name(trim(line));
      frames.back().place = place.substr(0, place.find(':', place.find(':') + 1));
    }
  }
  return frames;
}

// "#1  0x000055d4 in main (argc=..., argv=...) at halo.c:42", or "... from /lib/libmpi.so.12".
std::vector<wire::StackFrame> parse_gdb(std::string_view output) {
  std::vector<wire::StackFrame> frames;
  for (const std::string_view line : split(output, '\n')) {
    if (!line.starts_with('#')) continue;
    std::string_view rest = after_address(line);
    if (rest.starts_with("in ")) rest.remove_prefix(3);
    std::string place;
    for (const std::string_view marker : {") at ", ") from "}) {
      const std::size_t at = rest.rfind(marker);
      if (at == kNowhere) continue;
      place = base_name(rest.substr(at + marker.size()));
      rest = rest.substr(0, at + 1);
    }
    frames.push_back({plain_name(plain_name(rest)), place});
  }
  return frames;
}

wire::StackReport backtrace_of(pid_t pid, const Deadline& deadline) {
  if (deadline.passed()) return {.error = kOutOfTime};
  const std::string target = std::to_string(pid);
  auto parse = parse_eu_stack;
  Capture debugger =
      run_debugger({"eu-stack", "-1", "-m", "-s", "-n", "256", "-p", target}, deadline);
  if (debugger.start_error == ENOENT) {
    parse = parse_gdb;
    debugger = run_debugger({"gdb", "-nx", "-batch", "-iex", "set print frame-arguments none", "-p",
                             target, "-ex", "backtrace 256"},
                            deadline);
  }
  if (debugger.start_error == ENOENT) {
    return {.error = "neither eu-stack (from elfutils) nor gdb is installed there"};
  }
  wire::StackReport stack{.frames = parse(debugger.out)};
  if (stack.frames.empty()) stack.error = why_no_frames(debugger);
  return stack;
}

}  // namespace convene::inspect
