#include "client/cli/launch/signals.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "unit.h"

namespace convene {
namespace {

// Stops as a launcher does, and writes a byte for each SIGCONT that it sees.
[[noreturn]] void act_as_launcher(int news) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);  // as a shell would, or the kernel might not stop it
  Signals signals;
  write_all(news, "!");
  for (pollfd wait{signals.fd(), POLLIN, 0};; poll(&wait, 1, -1)) {
    while (const auto info = signals.take()) {
      if (info->ssi_signo == SIGTSTP) Signals::stop_this_process();
      if (info->ssi_signo == SIGCONT) write_all(news, "!");
    }
  }
}

bool hears_from(const Fd& news) {
  constexpr int kPatience = 30000;
  pollfd wait{news.get(), POLLIN, 0};
  char bytes[16];
  return poll(&wait, 1, kPatience) > 0 && read(news.get(), bytes, sizeof bytes) > 0;
}

TEST(no_sigcont_is_lost_however_closely_it_follows_sigtstp) {
  const Pipe news = make_pipe();
  const pid_t child = fork();
  if (child == 0) act_as_launcher(news.writer.get());
  ck_assert(hears_from(news.reader));
  for (int round = 0; round < 5000; ++round) {
    kill(child, SIGTSTP);
    for (int delay = 0; delay < round % 250; ++delay) getppid();
    kill(child, SIGCONT);
    if (!hears_from(news.reader)) ck_abort_msg("it stayed stopped in round %d", round);
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace convene
