#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "daemon/exec/subprocess.h"
#include "unit.h"

namespace convene::exec {
namespace {

// Returns when it has exited, but leaves it to be reaped.
pid_t run_child(int status) {
  const pid_t pid = fork();
  if (pid == 0) _exit(status);
  siginfo_t ignored{};
  waitid(P_PID, pid, &ignored, WEXITED | WNOWAIT);
  return pid;
}

TEST(an_exit_that_comes_before_its_watch_is_kept) {
  io::Loop loop;
  Children children(loop);
  int status = -1;
  children.submit([&](Starter&) -> io::Callback {
    return [&, pid = run_child(7)] {
      children.reap();
      children.watch(pid, [&](const Exit& exit) { status = exit.code; });
      loop.stop();
    };
  });
  loop.run();
  ck_assert_int_eq(status, 7);
}

TEST(an_old_exit_is_not_taken_for_that_of_a_new_process_with_the_same_pid) {
  std::promise<void> release;
  io::Loop loop;
  Children children(loop);
  const pid_t pid = run_child(7);
  children.submit([&](Starter&) -> io::Callback {
    release.get_future().wait();
    return [] {};
  });
  children.reap();
  bool has_exited = false;
  children.submit([&](Starter&) -> io::Callback {
    return [&] {
      children.watch(pid, [&](const Exit&) { has_exited = true; });
      loop.stop();
    };
  });
  loop.run();
  release.set_value();
  ck_assert(!has_exited);
}

// Nothing reaps here, so the program seems stuck in the kernel.
TEST(a_subprocess_times_out_even_if_its_program_does_not_die) {
  io::Loop loop;
  Children children(loop);
  Subprocess::Outcome outcome;
  const Subprocess subprocess(loop, children, {.argv = {"sleep", "600"}, .timeout = 10},
                              [&](Subprocess::Outcome result) {
                                outcome = std::move(result);
                                loop.stop();
                              });
  loop.run();
  ck_assert(!outcome.succeeded());
  ASSERT_TEXT(outcome.describe(), "it did not finish in time");
}

TEST(a_subprocess_is_killed_only_after_its_time_to_tidy) {
  io::Loop loop;
  Children children(loop);
  int timeouts = 0;
  const auto cat = [&](Pipe& input, Millis time_to_tidy) {
    return Subprocess(loop, children,
                      {.argv = {"cat"},
                       .input_fd = std::move(input.reader),
                       .timeout = 10,
                       .time_to_tidy = time_to_tidy},
                      [&](const Subprocess::Outcome& outcome) { timeouts += outcome.timed_out; });
  };
  const auto has_reader = [](const Pipe& input) {
    pollfd state{input.writer.get(), 0, 0};
    return poll(&state, 1, 0) == 0;
  };
  Pipe spared_input = make_pipe();
  Pipe killed_input = make_pipe();
  const Subprocess spared = cat(spared_input, 600'000);
  const Subprocess killed = cat(killed_input, 100);
  io::Timer pause(loop, [&] { loop.stop(); });
  while (has_reader(killed_input)) {
    pause.start(20);
    loop.run();
  }
  ck_assert(timeouts == 2 && has_reader(spared_input));
}

}  // namespace
}  // namespace convene::exec
