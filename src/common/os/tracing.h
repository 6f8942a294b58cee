// Reading another process's threads without disturbing them.
//
// To stop a thread with ptrace interrupts its system call: epoll_wait fails with EINTR, and a large
// write comes back short. So a thread that sleeps in a call is read through /proc instead, and only
// one that runs is stopped, for as long as it takes to copy its registers and its stack.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

std::vector<pid_t> threads_of(pid_t process);
// For reading. It does not open if the process may not be traced.
Fd open_memory_of(pid_t process);

// Where a thread sleeps.
struct SystemCall {
  long number = -1;  // -1 if it is in none, as in a page fault
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;
  bool operator==(const SystemCall&) const = default;
};

// Nothing if the thread runs, or has gone, or may not be traced.
std::optional<SystemCall> system_call_of(pid_t thread);

// Keeps a thread stopped for as long as this lives. If the stop has interrupted a call, that is
// started again or carried on to its end. The exceptions come back short, as they would after a
// signal: calls that take a list of buffers or copy between files, and any that blocks for long.
class StoppedThread {
 public:
  // False on processors where such a call cannot be started again.
  static const bool kIsHarmless;

  // While a call is carried on, the thread has registers that are not its own, and would crash if
  // this process were killed. So allow this long for a look to end by itself.
  static constexpr Millis kLongestStop = 150'000;

  explicit StoppedThread(pid_t thread);
  StoppedThread(const StoppedThread&) = delete;
  ~StoppedThread();

  // False if a debugger has it, or it has not stopped in time.
  explicit operator bool() const { return is_stopped_; }
  const user_regs_struct& registers() const { return registers_; }
  // Has the thread call prctl(PR_SET_PTRACER, tracer).
  void name_tracer(pid_t tracer);

 private:
  bool await_stop(Millis patience);
  bool resume(int request, Millis patience);
  void repair_interrupted_call();
  long make_call(user_regs_struct call, Millis patience);
  void write_registers(user_regs_struct registers) const;

  const pid_t thread_;
  bool is_stopped_ = false;
  int signal_ = 0;  // one that came meanwhile, and is passed on
  user_regs_struct registers_{};
};

// Under Yama's ptrace_scope of 1, a process may be traced only by its ancestors, and by the one
// that it has named along with that one's descendants. Each rank names its daemon as it starts, but
// a program under a wrapper script does not inherit that. The warden is an ancestor, so it can make
// up for it.

// In a descendant of the daemon. Gives whether the process can now be traced.
bool obtain_leave_to_trace(pid_t process, pid_t warden);
// The signal by which that asks, with the process as its value.
int tracing_request_signal();
// In the warden.
void give_leave_to_trace(pid_t process, pid_t daemon);

}  // namespace convene
