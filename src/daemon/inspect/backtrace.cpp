#include "daemon/inspect/backtrace.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::inspect {
namespace {

constexpr std::size_t kOutputBytes = limits::kMiB;
constexpr auto kNowhere = std::string_view::npos;

std::string read_until(int fd, const Deadline& deadline, bool& finished) {
  std::string output;
  char chunk[4096];
  pollfd wanted{fd, POLLIN, 0};
  while (output.size() < kOutputBytes && poll(&wanted, 1, deadline.remaining()) > 0) {
    const ssize_t count = read(fd, chunk, sizeof chunk);
    finished = count <= 0;
    if (finished) break;
    output.append(chunk, count);
  }
  return output;
}

// Both of its streams, or nothing if the program is not installed.
std::optional<std::string> output_of(const std::vector<std::string>& command,
                                     const Deadline& deadline) {
  Pipe pipe = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, pipe.writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe.writer.get(), STDERR_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, c_strings(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return std::nullopt;
  if (error != 0) fail("cannot run {}: {}", command[0], describe_errno(error));
  pipe.writer.reset();
  bool finished = false;
  std::string output = read_until(pipe.reader.get(), deadline, finished);
  if (!finished) kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return output;
}

std::string base_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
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

std::string why_no_frames(std::string_view output, const Deadline& deadline) {
  if (output.find("not permitted") != kNowhere) {
    return "tracing is not permitted (see kernel.yama.ptrace_scope), or a debugger is attached";
  }
  if (deadline.passed()) return "the time ran out";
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
                        dash == kNowhere ? "" : base_name(rest.substr(dash + 3))});
    } else if (line.starts_with("    ") && !frames.empty()) {
      const std::string place = base_name(trim(line));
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
  if (deadline.passed()) return {.error = why_no_frames("", deadline)};
  const std::string target = std::to_string(pid);
  auto parse = parse_eu_stack;
  auto output = output_of({"eu-stack", "-1", "-m", "-s", "-n", "256", "-p", target}, deadline);
  if (!output) {
    parse = parse_gdb;
    output = output_of({"gdb", "-nx", "-batch", "-iex", "set print frame-arguments none", "-p",
                        target, "-ex", "backtrace 256"},
                       deadline);
  }
  if (!output) return {.error = "neither eu-stack (from elfutils) nor gdb is installed there"};
  wire::StackReport stack{.frames = parse(*output)};
  if (stack.frames.empty()) stack.error = why_no_frames(*output, deadline);
  return stack;
}

}  // namespace convene::inspect
