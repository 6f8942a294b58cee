#include "watch/crash.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { kFrames = 64, kSignalStackSize = 256 * 1024, kPatienceMs = 10000, kStepMs = 5 };

static const int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
enum { kCrashSignalCount = sizeof kCrashSignals / sizeof *kCrashSignals };

static struct sigaction earlier_actions[NSIG];
static char *inspector_path, *report_path;
static pid_t watched_pid;
static __thread void* signal_stack __attribute__((tls_model("initial-exec")));

// Only the first thread to crash reports, so it can keep these off its small stack.
static pid_t reporting_thread;
static bool is_reported;
static void* frames[kFrames];
static void* lost_caller;
static sigjmp_buf after_unwinding;
static volatile sig_atomic_t is_unwinding;

static char* format_number(char (*text)[24], uintptr_t number, unsigned base) {
  char* start = *text + sizeof *text - 1;
  do {
    *--start = "0123456789abcdef"[number % base];
    number /= base;
  } while (number != 0);
  return start;
}

static void await_inspector(pid_t inspector) {
  for (int waited = 0; waited < kPatienceMs; waited += kStepMs) {
    if (waitpid(inspector, NULL, WNOHANG) != 0) return;
    poll(NULL, 0, kStepMs);
  }
  kill(inspector, SIGKILL);
}

// fork would run the program's handlers and copy its page tables. The environment is empty, so that
// nothing of the user's is preloaded.
static void run_inspector(char* const* arguments) {
  static char* const environment[] = {NULL};
  const pid_t inspector = vfork();
  if (inspector == 0) {
    // The child has descriptors of its own, so this works in a program that has used up all of its.
    close(STDOUT_FILENO);
    const int report = open(report_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
    if (report >= 0 && dup2(report, STDOUT_FILENO) >= 0) {
      execve(inspector_path, arguments, environment);
    }
    _exit(127);
  }
  if (inspector > 0) await_inspector(inspector);
}

// The unwinder cannot get past a call through a bad pointer, but the return address is at hand.
static void* caller_of_bad_address(const siginfo_t* info, const ucontext_t* context) {
#if defined(__x86_64__)
  const greg_t* registers = context->uc_mcontext.gregs;
  if (info->si_addr == (void*)registers[REG_RIP]) return *(void**)registers[REG_RSP];
#elif defined(__aarch64__)
  if (info->si_addr == (void*)context->uc_mcontext.pc) return (void*)context->uc_mcontext.regs[30];
#else
  (void)info, (void)context;
#endif
  return NULL;
}

// The frames up to `trampoline` are the handler's. The next is the instruction that failed.
static void report_frames(const void* trampoline) {
  static char numbers[kFrames + 1][24];
  static char* arguments[kFrames + 4];
  int count = 0, frame = 0;
  arguments[count++] = inspector_path;
  arguments[count++] = "crash";
  arguments[count++] = format_number(&numbers[kFrames], (uintptr_t)watched_pid, 10);
  while (frame < kFrames && frames[frame] != trampoline) ++frame;
  if (frame + 2 < kFrames && frames[frame + 2] == NULL) frames[frame + 2] = lost_caller;
  // The first may be 0, after a call through a null pointer.
  for (const int first = ++frame; frame < kFrames && (frames[frame] || frame == first); ++frame) {
    arguments[count++] = format_number(&numbers[frame], (uintptr_t)frames[frame], 16);
  }
  run_inspector(arguments);
}

// A smashed stack can crash the unwinder too. The frames that it has found by then are kept.
static void collect_frames(const siginfo_t* info, const ucontext_t* context) {
  if (sigsetjmp(after_unwinding, 1) == 0) {
    is_unwinding = 1;
    if (info->si_signo == SIGSEGV) lost_caller = caller_of_bad_address(info, context);
    backtrace(frames, kFrames);
  }
  is_unwinding = 0;
}

static void report_once(pid_t thread, const void* trampoline, const siginfo_t* info,
                        const ucontext_t* context) {
  pid_t first = 0;
  if (__atomic_compare_exchange_n(&reporting_thread, &first, thread, false, __ATOMIC_SEQ_CST,
                                  __ATOMIC_SEQ_CST)) {
    collect_frames(info, context);
    report_frames(trampoline);
    __atomic_store_n(&is_reported, true, __ATOMIC_SEQ_CST);
  } else if (first == thread) {
    if (is_unwinding) siglongjmp(after_unwinding, 1);
  } else {
    for (int waited = 0; waited < 2 * kPatienceMs; waited += kStepMs) {
      if (__atomic_load_n(&is_reported, __ATOMIC_SEQ_CST)) return;
      poll(NULL, 0, kStepMs);
    }
  }
}

// The signal is queued again as it came, and arrives when this handler returns. So the earlier
// handler, or the core file, sees the crash just as it was.
static void on_crash(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const pid_t thread = (pid_t)syscall(SYS_gettid);
  if (getpid() == watched_pid) report_once(thread, __builtin_return_address(0), info, context);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  sigaction(number, &earlier_actions[number], NULL);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0) raise(number);
  errno = saved_errno;
}

// These libraries' handlers only print and die. Any other may recover, as Java's does all the time.
static bool is_fatal(const struct sigaction* action) {
  static const char* const kLibraries[] = {"/libmpi",       "/libopen-pal", "/libucs",
                                           "/libpsm",       "/libfabric",   "/libinfinipath",
                                           "/libgfortran.", "/libifcore"};
  if (action->sa_handler == SIG_DFL) return true;
  Dl_info owner;
  if (action->sa_handler == SIG_IGN || !dladdr(action->sa_handler, &owner)) return false;
  const char* name = strrchr(owner.dli_fname, '/');
  for (size_t index = 0; name && index < sizeof kLibraries / sizeof *kLibraries; ++index) {
    if (strncmp(name, kLibraries[index], strlen(kLibraries[index])) == 0) return true;
  }
  return false;
}

void prepare_for_crashes(const char* record_path) {
  Dl_info self;
  const char* slash = dladdr(&watched_pid, &self) ? strrchr(self.dli_fname, '/') : NULL;
  if (slash == NULL || asprintf(&report_path, "%s.crash", record_path) < 0 ||
      asprintf(&inspector_path, "%.*s/convene-inspect", (int)(slash - self.dli_fname),
               self.dli_fname) < 0) {
    return;
  }
  void* frame;
  backtrace(&frame, 1);  // the first call loads the unwinder
  watched_pid = getpid();
}

void catch_crashes(void) {
  struct sigaction action = {.sa_sigaction = on_crash,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, SIGSEGV);
  sigdelset(&action.sa_mask, SIGBUS);
  for (int index = 0; index < kCrashSignalCount && watched_pid != 0; ++index) {
    const int number = kCrashSignals[index];
    struct sigaction earlier;
    if (sigaction(number, NULL, &earlier) != 0 || !is_fatal(&earlier)) continue;
    earlier_actions[number] = earlier;
    sigaction(number, &action, NULL);
  }
}

void add_signal_stack(void) {
  stack_t stack;
  if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  void* memory = mmap(NULL, kSignalStackSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  signal_stack = memory;
  sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = kSignalStackSize}, NULL);
}

void remove_signal_stack(void) {
  stack_t stack;
  if (signal_stack == NULL || sigaltstack(NULL, &stack) != 0) return;
  if (stack.ss_sp == signal_stack && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL)) return;
  munmap(signal_stack, kSignalStackSize);
  signal_stack = NULL;
}
