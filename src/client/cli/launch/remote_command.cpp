#include "client/cli/launch/remote_command.h"

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/wire/inbox.h"

namespace convene {
namespace {

constexpr Millis kBetweenHostChecks = 2000;

// Every key goes to the far terminal, which turns Ctrl-C into a signal there.
class RawTerminal {
 public:
  RawTerminal() {
    tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  ~RawTerminal() { tcsetattr(STDIN_FILENO, TCSADRAIN, &before_); }

  static wire::ExecSize size() {
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return {window.ws_row, window.ws_col};
  }

 private:
  termios before_{};
};

class RemoteCommand {
 public:
  RemoteCommand(const FoundTree& tree, const wire::JobSummary& job, Rank rank)
      : control_(*tree.control), job_(job.number), rank_(rank), host_(job.placement.host_of(rank)) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH})
      sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_.reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    check_host(tree.state);
  }

  wire::ExecEnded run(wire::ExecStart command) {
    if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
      terminal_.emplace();
      const char* term = getenv("TERM");
      command.has_terminal = true;
      command.term = term != nullptr ? term : "dumb";
      command.size = RawTerminal::size();
    }
    send(command, wire::Tunnel::Step::open);
    while (!ended_) exchange();
    return *ended_;
  }

 private:
  template <class Message>
  void send(const Message& message, wire::Tunnel::Step step = wire::Tunnel::Step::data) {
    const wire::Tunnel part{step, rank_, Bytes(wire::frame_of(message))};
    control_.send(wire::Query{std::string(wire::Tunnel::kTopic), job_, Bytes(wire::encode(part)),
                              HostSet::only(host_)});
  }

  void exchange() {
    const bool wants_input = !has_input_ended_ && unacknowledged_ < wire::kExecWindow;
    pollfd waits[] = {{signals_.get(), POLLIN, 0}, {wants_input ? STDIN_FILENO : -1, POLLIN, 0}};
    control_.wait(waits, next_check_);
    if (waits[0].revents != 0) take_signal();
    if (waits[1].revents != 0) read_input();
    while (const auto frame = ended_ ? std::nullopt : control_.next()) {
      if (frame->is<wire::Answer>()) on_answer(frame->as<wire::Answer>());
      if (frame->is<wire::DescribeTree>()) check_host(frame->as<wire::TreeState>());
    }
    if (monotonic_millis() < next_check_) return;
    control_.send(wire::DescribeTree{false});
    next_check_ = monotonic_millis() + kBetweenHostChecks;
  }

  void check_host(const wire::TreeState& tree) const {
    const wire::HostSummary& host = tree.hosts.at(host_);
    if (host.state != wire::HostState::up)
      fail("{}, the host of rank {}, has no daemon now", printable(host.name), rank_);
  }

  // A command that ignores a signal must not keep this one from ending, so a second one does.
  void take_signal() {
    signalfd_siginfo info{};
    if (read(signals_.get(), &info, sizeof info) <= 0) return;
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGWINCH) return send(RawTerminal::size());
    send(wire::ExecSignal{signal});
    const bool is_again =
        monotonic_millis() - std::exchange(signalled_at_, monotonic_millis()) < 1000;
    if (signal != SIGINT || is_again) ended_ = {128 + signal};
  }

  void read_input() {
    char buffer[32 * limits::kKiB];
    const auto count =
        static_cast<std::size_t>(std::max<ssize_t>(read(STDIN_FILENO, buffer, sizeof buffer), 0));
    has_input_ended_ = count == 0;
    unacknowledged_ += count;
    send(wire::ExecData{STDIN_FILENO, Bytes::borrow({buffer, count})});
  }

  void on_answer(const wire::Answer& answer) {
    if (answer.body.empty())
      throw Error(answer.error.empty() ? "the command was ended with the job's daemons"
                                       : answer.error);
    received_.append(answer.body.view());
    while (const auto frame = wire::parse_frame(received_.bytes(), limits::kMiB)) {
      received_.consume(frame->size());
      if (frame->is<wire::ExecEnded>()) ended_ = frame->as<wire::ExecEnded>();
      if (frame->is<wire::ExecTaken>()) unacknowledged_ -= frame->as<wire::ExecTaken>().bytes;
      if (!frame->is<wire::ExecData>()) continue;
      const auto output = frame->as<wire::ExecData>();
      output.fd == STDERR_FILENO ? write_error(output.data.view()) : print(output.data.view());
      send(wire::ExecTaken{output.data.size()});
    }
  }

  Control& control_;
  const JobNumber job_;
  const Rank rank_;
  const HostIndex host_;
  Fd signals_;
  std::optional<RawTerminal> terminal_;
  wire::Inbox received_;
  std::uint64_t unacknowledged_ = 0;
  bool has_input_ended_ = false;
  Millis signalled_at_ = 0;
  Millis next_check_ = monotonic_millis() + kBetweenHostChecks;
  std::optional<wire::ExecEnded> ended_;
};

}  // namespace

int run_remote_command(const FoundTree& tree, const wire::JobSummary& job, Rank rank,
                       wire::ExecStart command) {
  const wire::ExecEnded ended = RemoteCommand(tree, job, rank).run(std::move(command));
  if (!ended.problem.empty()) say(ended.problem);
  return ended.status;
}

}  // namespace convene
