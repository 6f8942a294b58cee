#include "daemon/exec/process.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/close_range.h"
#include "common/os/system.h"
#include "common/wire/job.h"

// glibc's clone under its other name, which the sanitizers do not take for a fork.
extern "C" int __clone(int (*)(void*), void* stack, int flags, void* argument, ...);  // NOLINT

namespace convene::exec {
namespace {

constexpr int kTargets[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, kPmiDescriptor};

enum class Step { none, descriptors, directory, binding, exec };

// Plain data, since the child shares the daemon's memory until it execs and may call nothing that
// allocates or locks.
struct Plan {
  int fds[4];
  int highest_fd;
  bool shares_descriptors;
  pid_t parent;
  int parent_death_signal;
  int umask;
  bool ignores_sigpipe;
  bool may_be_traced;
  const char* directory;
  const std::pair<int, rlimit>* limits;
  std::size_t limit_count;
  const unsigned long* cpus;
  std::size_t cpu_bytes;
  const unsigned long* numa_nodes;
  std::size_t numa_bytes;
  char* const* paths;
  std::size_t path_index;
  char* const* argv;
  char* const* envp;
  char* pid_text;  // room within `envp`, if the pid is wanted there
  Step failed_step;
  int error;
};

#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

UNINSTRUMENTED void write_own_pid(char* text) {
  const long pid = syscall(SYS_getpid);
  for (long rest = pid; rest > 0; rest /= 10) ++text;
  *text = '\0';
  for (long rest = pid; rest > 0; rest /= 10) *--text = static_cast<char>('0' + rest % 10);
}

UNINSTRUMENTED Step prepare_child(const Plan& plan) {
  if (plan.pid_text != nullptr) write_own_pid(plan.pid_text);
  syscall(SYS_setpgid, 0, 0);
  if (plan.parent_death_signal != 0) {
    syscall(SYS_prctl, PR_SET_PDEATHSIG, plan.parent_death_signal);
    if (syscall(SYS_getppid) != plan.parent) syscall(SYS_exit, 1);
  }
  // The table is shared so far. This copies only its low end.
  if (plan.shares_descriptors &&
      syscall(kCloseRangeCall, plan.highest_fd + 1, ~0U, kCloseRangeUnshare) != 0) {
    return Step::descriptors;
  }
  for (int i = 0; i < 4; ++i) {
    if (plan.fds[i] < 0) continue;
    if (plan.fds[i] == kTargets[i] ? syscall(SYS_fcntl, kTargets[i], F_SETFD, 0) < 0
                                   : syscall(SYS_dup3, plan.fds[i], kTargets[i], 0) < 0) {
      return Step::descriptors;
    }
  }
  if (plan.directory != nullptr && syscall(SYS_chdir, plan.directory) != 0) return Step::directory;
  if (plan.cpu_bytes > 0 && syscall(SYS_sched_setaffinity, 0, plan.cpu_bytes, plan.cpus) != 0) {
    return Step::binding;
  }
  // Containers often forbid this call, and the memory of a bound process is local by default.
  if (plan.numa_bytes > 0) {
    syscall(SYS_set_mempolicy, MPOL_BIND, plan.numa_nodes, plan.numa_bytes * 8 + 1);
  }
  for (std::size_t i = 0; i < plan.limit_count; ++i) {
    syscall(SYS_prlimit64, 0, plan.limits[i].first, &plan.limits[i].second, nullptr);
  }
  if (plan.may_be_traced) syscall(SYS_prctl, PR_SET_PTRACER, plan.parent);
  if (plan.umask >= 0) syscall(SYS_umask, plan.umask);
  if (plan.ignores_sigpipe) signal(SIGPIPE, SIG_IGN);  // the handlers are not shared
  const std::uint64_t no_signals = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, nullptr, sizeof no_signals);
  return Step::none;
}

UNINSTRUMENTED int run_child(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);
  Step step = prepare_child(plan);
  int error = errno;
  if (step == Step::none) {
    step = Step::exec;
    error = ENOENT;
    for (; plan.paths[plan.path_index] != nullptr; ++plan.path_index) {
      syscall(SYS_execve, plan.paths[plan.path_index], plan.argv, plan.envp);
      if (errno == ENOENT || errno == ENOTDIR) continue;
      error = errno;
      if (error != EACCES) break;
    }
  }
  plan.error = error;
  plan.failed_step = step;
  return wire::kNotFoundStatus;
}

pid_t clone_child(Plan& plan) {
  alignas(16) char stack[32 * 1024];
  plan.failed_step = Step::none;
  // Without close_range the kernel copies the whole table, and exec closes what is not wanted.
  plan.shares_descriptors = has_close_range();
  const int flags = CLONE_VM | CLONE_VFORK | SIGCHLD | (plan.shares_descriptors ? CLONE_FILES : 0);
  return __clone(run_child, stack + sizeof stack, flags, &plan);
}

std::vector<unsigned long> bit_mask(const RankSet& members) {
  constexpr std::size_t kBits = 8 * sizeof(unsigned long);
  std::vector<unsigned long> mask(members.empty() ? 0 : members.back() / kBits + 1);
  for (const std::uint32_t member : members) mask[member / kBits] |= 1UL << member % kBits;
  return mask;
}

std::vector<std::string> paths_to_try(const Command& command) {
  const std::string& name = command.argv.front();
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  std::vector<std::string> paths;
  for (const auto entry :
       split(find_variable(command.env, "PATH").value_or("/usr/bin:/bin"), ':')) {
    paths.push_back(std::string(entry.empty() ? "." : entry) + '/' + name);
  }
  if (!command.directory.empty()) paths.push_back("./" + name);
  return paths;
}

std::string as_seen_from_here(const Command& command, const std::string& path) {
  const bool as_is = path.starts_with('/') || command.directory.empty();
  return as_is ? path : command.directory + '/' + path;
}

std::optional<std::string> start_of_file(const Command& command, const std::string& path) {
  return read_file(as_seen_from_here(command, path), 256);
}

// What would run a script, by its first line or else by its name. Empty for any other file.
std::string interpreter_of(std::string_view path, std::string_view start) {
  const std::string_view line = trim(split(start, '\n').front());
  if (line.starts_with("#!")) {
    constexpr std::string_view kEnv = "/usr/bin/env ";
    const std::string_view words = trim(line.substr(2));
    return printable(words.starts_with(kEnv) ? words.substr(kEnv.size()) : words);
  }
  return path.ends_with(".py") ? "python3" : path.ends_with(".sh") ? "sh" : "";
}

std::string advice_on_run_bit(const Command& command, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const auto start = start_of_file(command, path);
    if (!start) continue;
    const std::string file = printable(shell_quote(path.starts_with("./") ? path.substr(2) : path));
    const std::string interpreter = interpreter_of(path, *start);
    if (interpreter.empty()) return fmt::format("; if it is a program, try `chmod +x {}`", file);
    return fmt::format("; it is not executable, so try `convene run {} {}`", interpreter, file);
  }
  return {};
}

StartResult explain(const Command& command, const std::vector<std::string>& paths,
                    const Plan& plan) {
  // What dup3() says when the limit is below kPmiDescriptor.
  const bool is_past_limit = plan.failed_step == Step::descriptors && plan.error == EBADF;
  const std::string reason = describe_errno(is_past_limit ? EMFILE : plan.error);
  if (plan.failed_step == Step::directory) {
    return {0, wire::kOwnFailureStatus,
            fmt::format("cannot enter the working directory {}: {}", printable(command.directory),
                        reason)};
  }
  if (plan.failed_step != Step::exec) {
    return {
        0, wire::kOwnFailureStatus,
        (plan.failed_step == Step::binding ? "cannot bind it: " : "cannot give it descriptors: ") +
            reason};
  }
  const std::string name = printable(command.argv.front());
  if (plan.error != ENOENT) {
    const std::string advice = plan.error == EACCES ? advice_on_run_bit(command, paths) : "";
    return {0, wire::kCannotRunStatus, fmt::format("{}: {}{}", name, reason, advice)};
  }
  for (const std::string& path : paths) {
    const auto start = start_of_file(command, path);
    if (!start) continue;
    const std::string_view line = split(*start, '\n').front();
    return {0, wire::kCannotRunStatus,
            fmt::format("{}: its interpreter was not found{}{}", name,
                        line.starts_with("#!") ? ": " + printable(line) : "",
                        line.ends_with('\r') ? " (the file has Windows line endings)" : "")};
  }
  return {0, wire::kNotFoundStatus,
          fmt::format("{}: not found{}", name, paths.size() > 1 ? " in PATH" : "")};
}

}  // namespace

std::string find_program(const Command& command) {
  for (const std::string& path : paths_to_try(command)) {
    std::string file = as_seen_from_here(command, path);
    if (access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

Starter::Starter() : null_(open("/dev/null", O_RDWR | O_CLOEXEC)) {
  for (Fd& slot : slots_) {
    slot.reset(fcntl(null_.get(), F_DUPFD_CLOEXEC, 0));
    if (!slot) fail_errno("cannot reserve descriptors");
  }
}

StartResult Starter::start(const Command& command, const Instance& instance) {
  const std::vector<std::string> paths = paths_to_try(command);
  std::vector<char*> path_pointers = c_strings(paths);
  std::vector<char*> argv = c_strings(command.argv);
  std::vector<char*> envp = c_strings(command.env);
  envp.pop_back();
  std::string pid_entry;
  if (!instance.pid_variable.empty()) {
    pid_entry = fmt::format("{}={}", instance.pid_variable, INT32_MAX);
    envp.push_back(pid_entry.data());
  }
  for (char* entry : c_strings(instance.env)) envp.push_back(entry);
  const std::vector<unsigned long> cpus = bit_mask(instance.cpus);
  const std::vector<unsigned long> numa_nodes = bit_mask(instance.numa_nodes);

  Plan plan{.parent = getpid(),
            .parent_death_signal = command.parent_death_signal,
            .umask = command.umask,
            .ignores_sigpipe = command.ignores_sigpipe,
            .may_be_traced = command.may_be_traced,
            .directory = command.directory.empty() ? nullptr : command.directory.c_str(),
            .limits = command.limits.data(),
            .limit_count = command.limits.size(),
            .cpus = cpus.data(),
            .cpu_bytes = cpus.size() * sizeof cpus[0],
            .numa_nodes = numa_nodes.data(),
            .numa_bytes = numa_nodes.size() * sizeof numa_nodes[0],
            .paths = path_pointers.data(),
            .path_index = command.path_hint,
            .argv = argv.data(),
            .envp = envp.data(),
            .pid_text = pid_entry.empty() ? nullptr : &pid_entry[instance.pid_variable.size() + 1]};
  const auto needs_slot = [&](std::size_t i) { return instance.fds[i] >= kPmiDescriptor; };
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    plan.fds[i] =
        needs_slot(i) ? dup3(instance.fds[i], slots_[i].get(), O_CLOEXEC) : instance.fds[i];
    if (plan.fds[i] < 0 && kTargets[i] != kPmiDescriptor) plan.fds[i] = null_.get();
    plan.highest_fd = std::max(plan.highest_fd, plan.fds[i]);
  }

  pid_t pid = clone_child(plan);
  if (pid > 0 && plan.failed_step == Step::none) command.path_hint = plan.path_index;
  // As a shell does, take a text file without "#!" for a script.
  char shell[] = "/bin/sh";
  if (pid > 0 && plan.failed_step == Step::exec && plan.error == ENOEXEC) {
    const auto start = start_of_file(command, paths[plan.path_index]);
    if (start && start->find('\0') == std::string::npos) {
      argv.front() = std::exchange(path_pointers[plan.path_index], shell);
      plan.argv = &*argv.insert(argv.begin(), shell);
      pid = clone_child(plan);
    }
  }
  const int clone_error = errno;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (needs_slot(i)) dup3(null_.get(), slots_[i].get(), O_CLOEXEC);
  }
  if (pid < 0) {
    return {0, wire::kOwnFailureStatus, "cannot make a process: " + describe_errno(clone_error)};
  }
  return plan.failed_step == Step::none ? StartResult{pid} : explain(command, paths, plan);
}

}  // namespace convene::exec
