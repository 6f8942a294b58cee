#include "daemon/exec/subprocess.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/io/stream.h"
#include "common/os/system.h"
#include "common/wire/job.h"
#include "daemon/exec/warden.h"
#include "daemon/travel/own_copy.h"

namespace convene::exec {
namespace {

constexpr std::size_t kOutputKept = 64 * limits::kMiB;
constexpr std::size_t kErrorsKept = 4096;

struct Started {
  StartResult result;
  Fd output;
  Fd errors;
};

Started start(Starter& starter, Subprocess::Request& request) try {
  if (!request.input_fd) request.input_fd = memory_file_of(request.input);
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  if (request.env.empty()) request.env = current_environment();
  travel::prepare_side_program(request.argv.front(), request.env);
  const Command command{.argv = std::move(request.argv),
                        .env = std::move(request.env),
                        .parent_death_signal = request.parent_death_signal};
  const Instance instance{{request.input_fd.get(), output.writer.get(), errors.writer.get(), -1}};
  StartResult result = starter.start(command, instance);
  if (request.ends_by_itself && result.pid > 0) Warden::spare_group(result.pid);
  return {std::move(result), std::move(output.reader), std::move(errors.reader)};
} catch (const Error& error) {
  return {{0, wire::kOwnFailureStatus, error.what()}};
}

std::string last_line_of(std::string_view text) {
  return printable(trim(split(trim(text), '\n').back()));
}

}  // namespace

struct Subprocess::State {
  State(io::Loop& event_loop, std::function<void(Outcome)> callback)
      : loop(event_loop), on_done(std::move(callback)), deadline(loop, [this] { time_out(); }) {}

  void capture(std::optional<io::Stream>& stream, Fd fd,
               std::function<void(std::string_view)> keep) {
    set_nonblocking(fd.get());
    const auto on_bytes = [keep = std::move(keep)](wire::Inbox& inbox) {
      keep(inbox.bytes().view());
      inbox.consume(inbox.size());
    };
    stream.emplace(loop, std::move(fd), io::Stream::Handlers{on_bytes, [](int) {}});
  }

  void attach(Started& started, bool echo_errors) {
    pid = started.result.pid;
    capture(output, std::move(started.output), [this](std::string_view bytes) {
      outcome.output += bytes.substr(0, kOutputKept - outcome.output.size());
    });
    capture(errors, std::move(started.errors), [this, echo_errors](std::string_view bytes) {
      if (echo_errors) write_all(STDERR_FILENO, bytes);
      std::string& kept = outcome.errors;
      kept += bytes;
      kept.erase(0, kept.size() - std::min(kept.size(), kErrorsKept));
    });
    if (!on_done && !deadline.is_pending()) kill();
  }

  void kill() const {
    if (pid > 0) killpg(pid, SIGKILL);
  }

  // Does not wait for the program to die: it may be stuck in the kernel.
  void time_out() {
    outcome.timed_out = true;
    time_to_tidy > 0 ? deadline.start(std::exchange(time_to_tidy, 0)) : kill();
    report();
  }

  void report() {
    if (on_done) std::exchange(on_done, nullptr)(std::exchange(outcome, {}));
  }

  // Does not wait for the pipes to close: ssh may have left a ControlMaster that holds them.
  void finish(const Exit& exit) {
    if (pid > 0) Warden::forget_group(pid);
    pid = 0;
    has_ended = true;
    deadline.cancel();
    outcome.exit = exit;
    for (std::optional<io::Stream>* stream : {&output, &errors}) {
      if (*stream) (*stream)->read_pending();
      stream->reset();
    }
    report();
  }

  io::Loop& loop;
  std::function<void(Outcome)> on_done;
  io::Timer deadline;
  Millis time_to_tidy = 0;
  pid_t pid = 0;
  bool has_ended = false;
  Outcome outcome;
  std::optional<io::Stream> output;
  std::optional<io::Stream> errors;
};

Subprocess::Subprocess(io::Loop& loop, Children& children, Request request,
                       std::function<void(Outcome)> on_done)
    : state_(std::make_shared<State>(loop, std::move(on_done))) {
  state_->time_to_tidy = request.time_to_tidy;
  if (request.timeout != kForever) state_->deadline.start(request.timeout);
  auto shared = std::make_shared<Request>(std::move(request));
  children.submit([&children, shared, state = state_](Starter& starter) mutable -> io::Callback {
    auto started = std::make_shared<Started>(start(starter, *shared));
    return [&children, started, echo = shared->echo_errors, state = std::move(state)] {
      if (started->result.pid == 0) {
        state->outcome.started = false;
        state->outcome.errors = started->result.problem;
        return state->finish({started->result.status});
      }
      state->attach(*started, echo);
      children.watch(state->pid, [state](const Exit& exit) { state->finish(exit); });
    };
  });
}

Subprocess::~Subprocess() {
  state_->on_done = nullptr;
  state_->deadline.cancel();
  state_->kill();
}

bool Subprocess::has_ended() const {
  return state_->has_ended;
}

std::string Subprocess::last_words() const {
  return last_line_of(state_->outcome.errors);
}

std::string Subprocess::Outcome::describe() const {
  std::string last_line = last_line_of(errors);
  if (!last_line.empty() && !timed_out && exit.signal == 0) return last_line;
  const std::string end =
      timed_out ? "it did not finish in time"
                : "it " + wire::RankExit{.code = exit.code, .signal = exit.signal}.describe();
  return last_line.empty() ? end : fmt::format("{}, after saying: {}", end, last_line);
}

}  // namespace convene::exec
