#include "daemon/inspect/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/frame_connection.h"
#include "common/os/system.h"
#include "common/os/tracing.h"
#include "common/wire/cause.h"
#include "common/wire/exec_messages.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

constexpr Millis kTimeToAsk = 60000;
constexpr int kTimeToHangUp = 3000;
// More than a pipe holds, so what comes after it is from a process that the command has left.
constexpr std::size_t kMostAfterExit = 2 * limits::kMiB;

class Command {
 public:
  explicit Command(Fd connection) : client_(std::move(connection)) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    exits_.reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
  }

  void serve() {
    const std::optional<wire::Frame> rank = client_.receive(kTimeToAsk);
    const std::optional<wire::Frame> order = client_.receive(kTimeToAsk);
    if (!rank || !order) return;
    if (start(rank->as<wire::ExecRank>(), order->as<wire::ExecStart>())) {
      while (!client_.closed() && (!ended_ || outputs_[0] || outputs_[1])) exchange();
    }
    if (!ended_) return hang_up();
    client_.send(*ended_);
  }

 private:
  bool start(wire::ExecRank rank, wire::ExecStart order) {
    const Processes processes;
    const pid_t parallel = processes.parallel_process_of(rank.pid);
    const pid_t program = order.is_debugger ? processes.main_process_of(rank.pid)
                          : parallel != 0   ? parallel
                                            : rank.pid;
    obtain_leave_to_trace(program, rank.warden);
    if (order.is_debugger) order.argv.push_back(std::to_string(program));
    rank.env.push_back(fmt::format("CONVENE_PID={}", program));
    if (order.has_terminal) rank.env.push_back("TERM=" + order.term);
    clearenv();
    for (const std::string& entry : rank.env)
      setenv(std::string(variable_name(entry)).c_str(), &entry[entry.find('=') + 1], 1);
    if (chdir(fmt::format("/proc/{}/cwd", program).c_str()) != 0) {
      ended_ = {wire::kOwnFailureStatus,
                "cannot enter the rank's directory: " + describe_errno(errno)};
      return false;
    }
    return spawn(order);
  }

  bool spawn(const wire::ExecStart& order) {
    Pipe failure = make_pipe();
    order.has_terminal ? fork_on_terminal(order.size) : fork_on_pipes();
    if (pid_ < 0) fail_errno("cannot make a process");
    if (pid_ == 0) {
      sigset_t none;
      sigemptyset(&none);
      sigprocmask(SIG_SETMASK, &none, nullptr);
      execvp(order.argv.at(0).c_str(), c_strings(order.argv).data());
      write_all(failure.writer.get(), std::to_string(errno));
      _exit(1);
    }
    failure.writer.reset();
    for (const Fd* fd : {&input_, &outputs_[0], &outputs_[1]}) {
      if (*fd) set_nonblocking(fd->get());
    }
    const std::optional<int> error = parse_number<int>(read_all(failure.reader.get()).value_or(""));
    if (!error) return true;
    ended_ = {*error == ENOENT ? wire::kNotFoundStatus : wire::kCannotRunStatus,
              fmt::format("cannot run {} on {}: {}", printable(order.argv[0]), host_name(),
                          *error == ENOENT ? "not found" : describe_errno(*error))};
    return false;
  }

  void fork_on_terminal(const wire::ExecSize& size) {
    int terminal = -1;
    const winsize window{size.rows, size.columns};
    pid_ = forkpty(&terminal, nullptr, nullptr, &window);
    outputs_[0].reset(terminal);
    if (pid_ > 0) input_.reset(fcntl(terminal, F_DUPFD_CLOEXEC, 0));
  }

  void fork_on_pipes() {
    Pipe in = make_pipe();
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    if ((pid_ = fork()) == 0) {
      setsid();
      dup2(in.reader.get(), STDIN_FILENO);
      dup2(out.writer.get(), STDOUT_FILENO);
      dup2(err.writer.get(), STDERR_FILENO);
    }
    input_ = std::move(in.writer);
    outputs_ = {std::move(out.reader), std::move(err.reader)};
  }

  void exchange() {
    while (const auto frame = client_.next_frame()) on_frame(*frame);
    write_input();
    const bool has_room = unacknowledged_ < wire::kExecWindow;
    pollfd waits[] = {{client_.fd(), client_.poll_events(), 0},
                      {exits_.get(), POLLIN, 0},
                      {unwritten_.empty() ? -1 : input_.get(), POLLOUT, 0},
                      {has_room ? outputs_[0].get() : -1, POLLIN, 0},
                      {has_room ? outputs_[1].get() : -1, POLLIN, 0}};
    poll(waits, std::size(waits), ended_ && has_room ? 0 : -1);
    if (waits[1].revents != 0) reap();
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      if (has_room) read_output(fd);
    }
    client_.write_some();
    client_.read_some();
  }

  void on_frame(const wire::Frame& frame) {
    if (frame.is<wire::ExecData>()) {
      const Bytes data = frame.as<wire::ExecData>().data;
      unwritten_ += data.view();
      has_input_ended_ |= data.empty();
    } else if (frame.is<wire::ExecTaken>()) {
      unacknowledged_ -= std::min(unacknowledged_, frame.as<wire::ExecTaken>().bytes);
    } else if (frame.is<wire::ExecSize>()) {
      const auto size = frame.as<wire::ExecSize>();
      const winsize window{size.rows, size.columns};
      ioctl(outputs_[0].get(), TIOCSWINSZ, &window);
    } else if (frame.is<wire::ExecSignal>() && !ended_) {
      killpg(pid_, frame.as<wire::ExecSignal>().signal);
    }
  }

  void write_input() {
    const ssize_t count =
        unwritten_.empty() ? 0 : write(input_.get(), unwritten_.data(), unwritten_.size());
    if (count < 0 && errno != EAGAIN)
      unwritten_.clear();  // nobody reads it, so no more is asked for
    if (count > 0) {
      unwritten_.erase(0, count);
      client_.queue(wire::ExecTaken{static_cast<std::uint64_t>(count)});
    }
    if (has_input_ended_ && unwritten_.empty()) input_.reset();
  }

  void read_output(int fd) {
    Fd& source = outputs_[fd - 1];
    char buffer[32 * limits::kKiB];
    const ssize_t count = source ? read(source.get(), buffer, sizeof buffer) : 0;
    if (count < 0 && errno == EAGAIN && !ended_) return;
    if (count <= 0 || (ended_ && (read_after_exit_ += count) > kMostAfterExit))
      return source.reset();
    unacknowledged_ += count;
    client_.queue(wire::ExecData{fd, Bytes::borrow({buffer, static_cast<std::size_t>(count)})});
  }

  void reap() {
    signalfd_siginfo news{};
    int status = 0;
    if (read(exits_.get(), &news, sizeof news) > 0 && waitpid(pid_, &status, WNOHANG) == pid_)
      ended_ = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
  }

  // A debugger needs a moment to take its breakpoints out of the rank.
  void hang_up() {
    killpg(pid_, SIGHUP);
    input_.reset();
    outputs_ = {};
    pollfd exit{exits_.get(), POLLIN, 0};
    if (poll(&exit, 1, kTimeToHangUp) <= 0) killpg(pid_, SIGKILL);
  }

  FrameConnection client_;
  Fd exits_;
  pid_t pid_ = 0;
  Fd input_;
  std::array<Fd, 2> outputs_;  // a terminal is the first alone
  std::string unwritten_;
  bool has_input_ended_ = false;
  std::uint64_t unacknowledged_ = 0;
  std::size_t read_after_exit_ = 0;
  std::optional<wire::ExecEnded> ended_;
};

}  // namespace

void serve_command(Fd connection) {
  Command(std::move(connection)).serve();
}

}  // namespace convene::inspect
