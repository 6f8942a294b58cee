#include "client/display/full_screen.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {

FullScreen::FullScreen() {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    sigaddset(&handled, number);
  }
  signals_ = Fd(signalfd(-1, &handled, SFD_CLOEXEC));
  if (!signals_) fail_errno("cannot watch for signals");
  sigprocmask(SIG_BLOCK, &handled, &old_mask_);
  enter();
}

FullScreen::~FullScreen() {
  leave();
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

void FullScreen::enter() {
  reads_keys_ = tcgetattr(STDIN_FILENO, &old_mode_) == 0;
  termios keys = old_mode_;
  keys.c_lflag &= ~(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  write_all(STDOUT_FILENO, "\x1b[?1049h\x1b[?25l");  // the alternate screen, without a cursor
}

void FullScreen::leave() {
  write_all(STDOUT_FILENO, "\x1b[?25h\x1b[?1049l");
  if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &old_mode_);
}

// Each line is cleared as it is drawn, because clearing the screen first would flicker.
void FullScreen::draw(std::string_view lines) {
  std::string text = "\x1b[H";
  for (const std::string_view line : split(lines, '\n')) text += fmt::format("\x1b[K{}\n", line);
  text.pop_back();
  print(text + "\x1b[J");
}

bool FullScreen::on_signal() {
  signalfd_siginfo received{};
  if (read(signals_.get(), &received, sizeof received) <= 0) return false;
  if (received.ssi_signo != SIGTSTP) return received.ssi_signo == SIGWINCH;
  leave();
  raise(SIGSTOP);
  enter();
  return true;
}

bool FullScreen::pause(Millis duration) {
  pollfd sources[] = {{signals_.get(), POLLIN, 0}, {reads_keys_ ? STDIN_FILENO : -1, POLLIN, 0}};
  if (poll(sources, std::size(sources), static_cast<int>(duration)) <= 0) return true;
  if (sources[0].revents != 0) return on_signal();
  char keys[64];
  const ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
  return count > 0 && std::string_view(keys, count).find('q') == std::string_view::npos;
}

}  // namespace convene
