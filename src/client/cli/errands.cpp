#include "client/cli/errands.h"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kAtOnce = 32;
constexpr int kTickMillis = 20;

class Child {
 public:
  Child(Errand& errand, std::string_view input) : errand_(errand) {
    const Pipe in = make_pipe();
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    write_all(in.writer.get(), input);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in.reader.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err.writer.get(), STDERR_FILENO);
    const int error =
        posix_spawnp(&pid_, errand.words[0].c_str(), &actions, nullptr,
                     c_strings(errand.words).data(), c_strings(errand.environment).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      errand.err = fmt::format("cannot run {}: {}", errand.words[0], describe_errno(error));
      pid_ = 0;
    }
    out_ = std::move(out.reader);
    err_ = std::move(err.reader);
    set_nonblocking(out_.get());
    set_nonblocking(err_.get());
  }

  void add_waits(std::vector<pollfd>& waits) const {
    waits.push_back({out_.get(), POLLIN, 0});
    waits.push_back({err_.get(), POLLIN, 0});
  }

  // Goes by the process, not its pipes, which an ssh master may hold open. True when it has ended.
  bool advance(Millis patience) {
    errand_.elapsed = monotonic_millis() - started_;
    bool ended = pid_ == 0 || waitpid(pid_, nullptr, WNOHANG) != 0;
    if (!ended && errand_.elapsed > patience) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
      ended = errand_.timed_out = true;
    }
    drain(out_, errand_.out);
    drain(err_, errand_.err);
    return ended;
  }

 private:
  static void drain(Fd& pipe, std::string& text) {
    char chunk[16384];
    while (pipe) {
      const ssize_t got = read(pipe.get(), chunk, sizeof chunk);
      if (got < 0) return;
      text.append(chunk, got);
      if (got == 0 || text.size() >= limits::kMiB) pipe.reset();
    }
  }

  Errand& errand_;
  const Millis started_ = monotonic_millis();
  pid_t pid_ = 0;
  Fd out_;
  Fd err_;
};

}  // namespace

void run_errands(std::vector<Errand>& errands, std::string_view input, Millis patience) {
  std::list<Child> children;
  for (auto next = errands.begin(); next != errands.end() || !children.empty();) {
    while (next != errands.end() && children.size() < kAtOnce)
      children.emplace_back(*next++, input);
    std::vector<pollfd> waits;
    for (const Child& child : children) child.add_waits(waits);
    poll(waits.data(), waits.size(), kTickMillis);
    children.remove_if([&](Child& child) { return child.advance(patience); });
  }
}

}  // namespace convene
