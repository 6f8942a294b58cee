#pragma once

#include <termios.h>

#include <csignal>
#include <string_view>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

// Has the terminal on standard output to itself, and gives it back as it was, even on a signal.
class FullScreen {
 public:
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  ~FullScreen();

  static void draw(std::string_view lines);
  // Waits for the time to pass or the screen to change. False if the user has asked to leave.
  bool pause(Millis duration);

 private:
  void enter();
  void leave();
  bool on_signal();

  sigset_t old_mask_{};
  Fd signals_;
  termios old_mode_{};
  bool reads_keys_ = false;
};

}  // namespace convene
