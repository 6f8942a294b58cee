#include "daemon/inspect/sleeps.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "common/os/tracing.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

#ifdef SYS_poll
constexpr long kPoll = SYS_poll, kSelect = SYS_select, kPause = SYS_pause;
#else
constexpr long kPoll = SYS_ppoll, kSelect = SYS_pselect6, kPause = SYS_rt_sigsuspend;
#endif

template <class Value>
Value peek(pid_t process, Address address) {
  Value value{};
  const Fd memory = open_memory_of(process);
  return pread(memory.get(), &value, sizeof value, static_cast<off_t>(address)) > 0 ? value
                                                                                    : Value{};
}

std::string name_of_descriptor(pid_t process, std::uint64_t fd) {
  return read_link(fmt::format("/proc/{}/fd/{}", process, fd));
}

// Of poll and select, only the standard input is looked for.
std::vector<std::uint64_t> descriptors_awaited(pid_t process, const SystemCall& call) {
  constexpr std::uint64_t kMostPolled = 16;
  const auto& arguments = call.arguments;
  const long number = call.number;
  if (number == SYS_read || number == SYS_readv || number == SYS_write || number == SYS_writev ||
      number == SYS_splice)
    return {arguments[0]};
  if ((number == kSelect || number == SYS_pselect6) && arguments[0] > 0 && arguments[1] != 0 &&
      (peek<std::uint64_t>(process, arguments[1]) & 1) != 0)
    return {STDIN_FILENO};
  if (number != kPoll && number != SYS_ppoll) return {};
  for (std::uint64_t i = 0; i < std::min(arguments[1], kMostPolled); ++i) {
    const auto entry = peek<pollfd>(process, arguments[0] + i * sizeof(pollfd));
    if (entry.fd == STDIN_FILENO && entry.events != 0) return {STDIN_FILENO};
  }
  return {};
}

}  // namespace

bool waits_for_user(pid_t process, const SystemCall& call, pid_t rank) {
  const bool is_write = call.number == SYS_write || call.number == SYS_writev;
  return std::ranges::any_of(descriptors_awaited(process, call), [&](std::uint64_t fd) {
    const std::string name = name_of_descriptor(process, fd);
    const auto is = [&](int standard) { return name == name_of_descriptor(rank, standard); };
    return (name.starts_with("pipe:") || name.starts_with("/dev/pts/")) &&
           (is_write ? is(STDOUT_FILENO) || is(STDERR_FILENO) : is(STDIN_FILENO));
  });
}

// FUSE and Lustre wait in an ordinary sleep, and not in the uninterruptible one of a local disk.
bool waits_for_disk(pid_t process, pid_t thread, const SystemCall& call) {
  constexpr long kFlushes[] = {SYS_fsync, SYS_fdatasync, SYS_msync, SYS_close, SYS_syncfs};
  constexpr long kTransfers[] = {SYS_read,  SYS_readv,  SYS_pread64,  SYS_preadv,
                                 SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev};
  if (read_thread(thread).value_or(Process()).state == 'D' ||
      std::ranges::count(kFlushes, call.number) > 0)
    return true;
  if (std::ranges::count(kTransfers, call.number) == 0) return false;
  const std::string name = name_of_descriptor(process, call.arguments[0]);
  const std::string waits_in = read_file(fmt::format("/proc/{}/wchan", thread)).value_or("");
  const bool is_named_pipe = waits_in.find("pipe") != std::string::npos;
  return name.starts_with('/') && !name.starts_with("/dev/") && !is_named_pipe;
}

bool is_long_sleep(const AddressSpace& space, const SystemCall& call) {
  constexpr time_t kLong = 60;
  const auto& arguments = call.arguments;
  if (call.number == SYS_nanosleep) return space.read_as<timespec>(arguments[0]).tv_sec > kLong;
  if (call.number != SYS_clock_nanosleep)
    return call.number == kPause || call.number == SYS_rt_sigsuspend;
  timespec now{};
  if ((arguments[1] & TIMER_ABSTIME) != 0)
    clock_gettime(static_cast<clockid_t>(arguments[0]), &now);
  return space.read_as<timespec>(arguments[2]).tv_sec - now.tv_sec > kLong;
}

bool is_futex_wait(const SystemCall& call) {
  return call.number == SYS_futex;
}

bool has_no_time_limit(const SystemCall& futex_wait) {
  return futex_wait.arguments[3] == 0;
}

}  // namespace convene::inspect
