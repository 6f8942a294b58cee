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

#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kTimeToStop = 1000;

long trace(int request, pid_t thread, std::uintptr_t address = 0, std::uintptr_t data = 0) {
  return syscall(SYS_ptrace, request, thread, address, data);
}

Fd open_memory_of(pid_t process) {
  return Fd(open(fmt::format("/proc/{}/mem", process).c_str(), O_RDONLY | O_CLOEXEC));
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
  if (!await_stop()) return;
  iovec place{&registers_, sizeof registers_};
  trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, reinterpret_cast<std::uintptr_t>(&place));
#if defined(__x86_64__)
  // The kernel's own code for "start the call again, unless a signal handler has run".
  constexpr long kRestartNoHandler = -514;
  if (static_cast<long>(registers_.orig_rax) >= 0 && static_cast<long>(registers_.rax) == -EINTR) {
    registers_.rax = kRestartNoHandler;
    write_registers(registers_);
  }
#endif
}

StoppedThread::~StoppedThread() {
  if (is_stopped_) trace(PTRACE_DETACH, thread_, 0, signal_);
}

bool StoppedThread::await_stop() {
  int status = 0;
  pid_t found = 0;
  for (const Deadline deadline(kTimeToStop);
       (found = waitpid(thread_, &status, __WALL | WNOHANG)) == 0 && !deadline.passed();) {
    usleep(100);
  }
  is_stopped_ = found == thread_ && WIFSTOPPED(status);
  const bool is_own_stop = status >> 16 != 0 || WSTOPSIG(status) == (SIGTRAP | 0x80);
  if (is_stopped_ && !is_own_stop) signal_ = WSTOPSIG(status);
  return is_stopped_;
}

// False if anything but the expected stop followed.
bool StoppedThread::resume(int request) {
  return trace(request, thread_) == 0 && await_stop() && signal_ == 0;
}

void StoppedThread::write_registers(user_regs_struct registers) const {
  iovec place{&registers, sizeof registers};
  trace(PTRACE_SETREGSET, thread_, NT_PRSTATUS, reinterpret_cast<std::uintptr_t>(&place));
}

#if defined(__x86_64__)
const bool StoppedThread::kIsHarmless = true;

void StoppedThread::name_tracer(pid_t tracer) {
  constexpr unsigned kSegmentOf64BitCode = 0x33;
  if (!is_stopped_ || signal_ != 0 || registers_.cs != kSegmentOf64BitCode) return;
  user_regs_struct call = registers_;
  call.rip = address_of_syscall_instruction(thread_);
  if (call.rip == 0) return;
  call.orig_rax = -1;
  call.rax = SYS_prctl;
  call.rdi = PR_SET_PTRACER;
  call.rsi = tracer;
  write_registers(call);
  // Into the call, out of it, and on to a stop like the first, from which its own call restarts.
  const bool has_entered = resume(PTRACE_SYSCALL);
  if (has_entered && resume(PTRACE_SYSCALL) && trace(PTRACE_INTERRUPT, thread_) == 0)
    resume(PTRACE_CONT);
  // Its registers must be put back, so a thread that is starved of CPU gets much longer.
  for (int tries = 0; !is_stopped_ && tries < 60; ++tries) await_stop();
  write_registers(registers_);
}
#else
const bool StoppedThread::kIsHarmless = false;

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
  for (const Deadline deadline(2 * kTimeToStop); !deadline.passed(); usleep(2000)) {
    if (open_memory_of(process) && is_free()) return true;
  }
  return false;
}

void give_leave_to_trace(pid_t process, pid_t daemon) {
  if (!StoppedThread::kIsHarmless) return;
  for (const std::string& name : list_directory(fmt::format("/proc/{}/task", process))) {
    const pid_t thread = parse_number<pid_t>(name).value_or(0);
    const std::optional<SystemCall> call = system_call_of(thread);
    if (!call || !may_be_half_done(*call)) return StoppedThread(thread).name_tracer(daemon);
  }
}

}  // namespace convene
