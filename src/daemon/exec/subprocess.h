#pragma once

#include "daemon/exec/children.h"

namespace convene::exec {

// A helper program that the daemon runs without waiting for it: ssh, srun, convene-topo and so on.
// Destroying the subprocess kills the program, and nothing is called back after that.
class Subprocess {
 public:
  struct Request {
    std::vector<std::string> argv;
    std::vector<std::string> env;  // none: the daemon's
    std::string input;
    Fd input_fd;  // instead of `input`
    Millis timeout = kForever;
    Millis time_to_tidy = 0;  // from the timeout, which is reported at once, to the kill
    int parent_death_signal = SIGKILL;
    bool echo_errors = false;     // to the daemon's own standard error
    bool ends_by_itself = false;  // if the daemon dies, the warden leaves it time to
  };

  struct Outcome {
    bool started = true;
    bool timed_out = false;
    Exit exit;
    std::string output;  // the first 64 MiB
    std::string errors;  // the end of its standard error, or why it did not start

    bool succeeded() const { return started && !timed_out && exit.code == 0 && exit.signal == 0; }
    // Its last words, or else how it ended. Safe to print.
    std::string describe() const;
  };

  // `on_done` is never called before this returns, and may destroy the subprocess.
  Subprocess(io::Loop& loop, Children& children, Request request,
             std::function<void(Outcome)> on_done);
  Subprocess(const Subprocess&) = delete;
  ~Subprocess();

  // After a timeout, this comes later than `on_done`, or never.
  bool has_ended() const;
  // The last line on its standard error so far. Safe to print.
  std::string last_words() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace convene::exec
