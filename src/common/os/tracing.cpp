#include "common/os/tracing.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kTimeToStop = 3000;
constexpr Millis kTimeToFinishCall = 10000;
constexpr Millis kTimeToStopIfStarved = 60000;
static_assert(2 * kTimeToStop + kTimeToFinishCall + 2 * kTimeToStopIfStarved <
              StoppedThread::kLongestStop);

long trace(int request, pid_t thread, std::uintptr_t address = 0, std::uintptr_t data = 0) {
  return syscall(SYS_ptrace, request, thread, address, data);
}

// These come back short if they are interrupted halfway.
bool may_be_half_done(const SystemCall& call) {
  constexpr long kWrites[] = {SYS_write,   SYS_writev,   SYS_sendto,
                              SYS_sendmsg, SYS_sendfile, SYS_splice};
  return std::ranges::count(kWrites, call.number) > 0 ||
         (call.number == SYS_recvfrom && (call.arguments[3] & MSG_WAITALL) != 0) ||
         (call.number == SYS_recvmsg && (call.arguments[2] & MSG_WAITALL) != 0);
}

#if defined(__x86_64__)
// Whether the call takes a buffer and its size, and would have gone on to the end of that.
bool fills_its_buffer(pid_t thread, const user_regs_struct& call) {
  const auto number = static_cast<long>(call.orig_rax);
  if (number == SYS_recvfrom) return (call.r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  if (number != SYS_read) return number == SYS_write || number == SYS_sendto;
  char name[32] = {};
  if (readlink(fmt::format("/proc/{}/fd/{}", thread, static_cast<int>(call.rdi)).c_str(), name,
               sizeof name - 1) < 0)
    return false;
  const std::string_view file = name;
  return file == "/dev/urandom" || file == "/dev/random" || file == "/dev/zero";
}

// Every process has one, in the page of code that the kernel maps into it.
std::uint64_t address_of_syscall_instruction(pid_t process) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", process)).value_or("");
  const std::size_t name = maps.find("[vdso]");
  if (name == std::string::npos) return 0;
  const std::uint64_t start = strtoull(&maps[maps.rfind('\n', name) + 1], nullptr, 16);
  std::string code(8192, '\0');
  if (pread(open_memory_of(process).get(), code.data(), code.size(), static_cast<off_t>(start)) < 0)
    return 0;
  const std::size_t offset = code.find("\x0f\x05");
  return offset != std::string::npos ? start + offset : 0;
}
#endif

}  // namespace

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  for (const std::string& name : list_directory(fmt::format("/proc/{}/task", process)))
    threads.push_back(parse_number<pid_t>(name).value_or(0));
  return threads;
}

Fd open_memory_of(pid_t process) {
  return Fd(open(fmt::format("/proc/{}/mem", process).c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<SystemCall> system_call_of(pid_t thread) {
  const std::string text = read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
  const auto words = split(trim(text), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto value = [&](std::size_t i) { return strtoull(words[i].data(), nullptr, 16); };
  SystemCall call{parse_number<long>(words[0]).value_or(-1),
                  {},
                  value(words.size() - 2),
                  value(words.size() - 1)};
  for (std::size_t i = 0; i < call.arguments.size() && i + 3 < words.size(); ++i)
    call.arguments[i] = value(i + 1);
  return call;
}

StoppedThread::StoppedThread(pid_t thread) : thread_(thread) {
  if (trace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) != 0) return;
  trace(PTRACE_INTERRUPT, thread);
  if (!await_stop(kTimeToStop)) return;
  iovec place{&registers_, sizeof registers_};
  trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, reinterpret_cast<std::uintptr_t>(&place));
  repair_interrupted_call();
}

StoppedThread::~StoppedThread() {
  if (is_stopped_) trace(PTRACE_DETACH, thread_, 0, signal_);
}

bool StoppedThread::await_stop(Millis patience) {
  int status = 0;
  pid_t found = 0;
  for (const Deadline deadline(patience);
       (found = waitpid(thread_, &status, __WALL | WNOHANG)) == 0 && !deadline.passed();) {
    usleep(100);
  }
  is_stopped_ = found == thread_ && WIFSTOPPED(status);
  const bool is_own_stop = status >> 16 != 0 || WSTOPSIG(status) == (SIGTRAP | 0x80);
  if (is_stopped_ && !is_own_stop) signal_ = WSTOPSIG(status);
  return is_stopped_;
}

// False if anything but the expected stop followed.
bool StoppedThread::resume(int request, Millis patience) {
  return trace(request, thread_) == 0 && await_stop(patience) && signal_ == 0;
}

void StoppedThread::write_registers(user_regs_struct registers) const {
  iovec place{&registers, sizeof registers};
  trace(PTRACE_SETREGSET, thread_, NT_PRSTATUS, reinterpret_cast<std::uintptr_t>(&place));
}

#if defined(__x86_64__)
const bool StoppedThread::kIsHarmless = true;

// Gives the call's result, or -1 if it was not made. The thread is left in a stop like its first,
// from which a call of its own can restart.
long StoppedThread::make_call(user_regs_struct call, Millis patience) {
  constexpr unsigned kSegmentOf64BitCode = 0x33;
  call.rip = address_of_syscall_instruction(thread_);
  if (!is_stopped_ || signal_ != 0 || call.cs != kSegmentOf64BitCode || call.rip == 0) return -1;
  call.orig_rax = -1;
  write_registers(call);
  const bool has_entered = resume(PTRACE_SYSCALL, kTimeToStop);
  if (has_entered) resume(PTRACE_SYSCALL, patience);
  // The registers must be put back, so a thread that is starved of CPU gets very long to stop.
  if (!is_stopped_ && trace(PTRACE_INTERRUPT, thread_) == 0) await_stop(kTimeToStopIfStarved);
  iovec place{&call, sizeof call};
  trace(PTRACE_GETREGSET, thread_, NT_PRSTATUS, reinterpret_cast<std::uintptr_t>(&place));
  if (has_entered && signal_ == 0 && trace(PTRACE_INTERRUPT, thread_) == 0)
    resume(PTRACE_CONT, kTimeToStopIfStarved);
  write_registers(registers_);
  return has_entered ? static_cast<long>(call.rax) : -1;
}

void StoppedThread::repair_interrupted_call() {
  // The kernel's own code for "start the call again, unless a signal handler has run".
  constexpr long kRestartNoHandler = -514;
  const auto number = static_cast<long>(registers_.orig_rax);
  const auto done = static_cast<long>(registers_.rax);
  if (number < 0) return;
  user_regs_struct rest = registers_;
  auto& buffer = number == SYS_getrandom ? rest.rdi : rest.rsi;
  auto& size = number == SYS_getrandom ? rest.rsi : rest.rdx;
  if (done == -EINTR) {
    registers_.rax = kRestartNoHandler;
  } else if (done > 0 && std::cmp_less(done, size) &&
             (number == SYS_getrandom || fills_its_buffer(thread_, rest))) {
    rest.rax = number;
    buffer += done;
    size -= done;
    registers_.rax += std::max(make_call(rest, kTimeToFinishCall), 0L);
  } else {
    return;
  }
  write_registers(registers_);
}

void StoppedThread::name_tracer(pid_t tracer) {
  user_regs_struct call = registers_;
  call.rax = SYS_prctl;
  call.rdi = PR_SET_PTRACER;
  call.rsi = tracer;
  make_call(call, kTimeToStop);
}
#else
const bool StoppedThread::kIsHarmless = false;

void StoppedThread::repair_interrupted_call() {}
void StoppedThread::name_tracer(pid_t) {}
#endif

int tracing_request_signal() {
  return SIGRTMIN;
}

bool obtain_leave_to_trace(pid_t process, pid_t warden) {
  if (open_memory_of(process)) return true;
  if (trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("")) != "1" ||
      sigqueue(warden, tracing_request_signal(), {.sival_int = process}) != 0) {
    return false;
  }
  const auto is_free = [&] {
    return read_file(fmt::format("/proc/{}/status", process))
               .value_or("")
               .find(fmt::format("TracerPid:\t{}\n", warden)) == std::string::npos;
  };
  for (const Deadline deadline(kTimeToStop); !deadline.passed(); usleep(2000)) {
    if (open_memory_of(process) && is_free()) return true;
  }
  return false;
}

void give_leave_to_trace(pid_t process, pid_t daemon) {
  if (!StoppedThread::kIsHarmless) return;
  for (const pid_t thread : threads_of(process)) {
    const std::optional<SystemCall> call = system_call_of(thread);
    if (!call || !may_be_half_done(*call)) return StoppedThread(thread).name_tracer(daemon);
  }
}

}  // namespace convene
