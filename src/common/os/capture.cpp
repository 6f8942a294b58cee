#include "common/os/capture.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/os/fd.h"
#include "common/os/spawn.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kAtOnce = 32;
constexpr int kTickMillis = 20;
constexpr int kLastTickMillis = 2;  // a program that has closed its output is about to exit

void drain(Fd& pipe, std::string& text) {
  char chunk[16384];
  while (pipe) {
    const ssize_t got = read(pipe.get(), chunk, sizeof chunk);
    if (got < 0) return;
    text.append(chunk, got);
    if (got == 0 || text.size() >= limits::kMiB) pipe.reset();
  }
}

class Child {
 public:
  Child(Capture& capture, std::string_view input) : capture_(capture) {
    const Pipe in = make_pipe();
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    write_all(in.writer.get(), input);
    pid_ = spawn_program(capture.words, capture.environment,
                         {{in.reader.get(), out.writer.get(), err.writer.get()}});
    if (pid_ < 0) {
      capture.start_error = errno;
      capture.err =
          fmt::format("cannot run {}: {}", capture.words[0], describe_errno(capture.start_error));
      pid_ = 0;
    }
    out_ = std::move(out.reader);
    err_ = std::move(err.reader);
    set_nonblocking(out_.get());
    set_nonblocking(err_.get());
  }
  ~Child() { stop(); }

  void add_polls(std::vector<pollfd>& polls) const {
    polls.push_back({out_.get(), POLLIN, 0});
    polls.push_back({err_.get(), POLLIN, 0});
  }
  int tick() const { return out_ || err_ ? kTickMillis : kLastTickMillis; }

  // Goes by the process, not its pipes, which an ssh master may hold open. True when it has ended.
  bool advance(Millis patience) {
    capture_.elapsed = monotonic_millis() - started_;
    if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
    capture_.timed_out = pid_ != 0 && capture_.elapsed > patience;
    if (capture_.timed_out) stop();
    drain(out_, capture_.out);
    drain(err_, capture_.err);
    return pid_ == 0;
  }

 private:
  void stop() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

  Capture& capture_;
  const Millis started_ = monotonic_millis();
  pid_t pid_ = 0;  // while it runs
  Fd out_;
  Fd err_;
};

}  // namespace

void run_and_capture(std::span<Capture> programs, std::string_view input, Millis patience) {
  std::list<Child> children;
  for (auto next = programs.begin(); next != programs.end() || !children.empty();) {
    while (next != programs.end() && children.size() < kAtOnce) {
      children.emplace_back(*next++, input);
    }
    std::vector<pollfd> polls;
    int tick = kTickMillis;
    for (const Child& child : children) {
      child.add_polls(polls);
      tick = std::min(tick, child.tick());
    }
    poll(polls.data(), polls.size(), tick);
    children.remove_if([&](Child& child) { return child.advance(patience); });
  }
}

}  // namespace convene
