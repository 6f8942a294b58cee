#include "daemon/inspect/watch_record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "watch/functions.h"
#include "watch/record.h"

namespace convene::inspect {
namespace {

struct WatchedFunction {
  const char* name;
  WatchKind kind;
};

WatchedFunction watched_function(std::uint32_t number) {
#define WATCH_ENTRY(name, arity, kind, ...) {"MPI_" #name, kind},
  static constexpr WatchedFunction kAll[] = {{"an MPI call", kWatchOther},
                                             WATCH_FUNCTIONS(WATCH_ENTRY)};
#undef WATCH_ENTRY
  return kAll[number < kWatchFunctionCount ? number : 0];
}

template <class Number>
Number load_shared(const Number& number) {
  return __atomic_load_n(&number, __ATOMIC_ACQUIRE);
}

std::span<const WatchThread> watched_threads(const WatchFile& file) {
  return {file.threads, std::min<std::size_t>(load_shared(file.thread_count), kWatchThreads)};
}

// A copy from within one call. A thread that polls is outside for a moment between two polls.
std::optional<WatchThread> copy_inside_call(const WatchThread& thread) {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const std::uint64_t calls = load_shared(thread.calls);
    if (load_shared(thread.frame) == 0) continue;
    const WatchThread copy = thread;
    if (copy.calls == calls && load_shared(thread.calls) == calls) return copy;
  }
  return std::nullopt;
}

// Turns one thread's handles into ranks, names and ids.
class CallReader {
 public:
  CallReader(const WatchFile& file, const WatchThread& thread) : file_(file), thread_(thread) {}

  wire::MpiCall read() && {
    const WatchCall& current = earlier_call(0);
    const WatchedFunction function = watched_function(current.function);
    call_.function = function.name;
    if (function.kind == kWatchWait) {
      add_requests();
    } else {
      add_operations(current, call_.operations);
    }
    add_recent_messages();
    find(file_.world);
    for (const WatchCommunicator& communicator : used_) add_communicator(communicator);
    return std::move(call_);
  }

 private:
  using Operation = wire::MpiOperation;
  using Kind = Operation::Kind;
  static constexpr std::size_t kRecentMessages = 8;

  const WatchCall& earlier_call(std::uint64_t age) const {
    return thread_.history[(thread_.calls / 2 - age) % kWatchHistory];
  }

  // A copy, which the rank cannot change between a check and a use. Its id is 0 if it is unknown.
  WatchCommunicator find(std::uint64_t handle) {
    for (const WatchCommunicator& known : used_) {
      if (known.handle == handle) return known;
    }
    for (const WatchCommunicator& entry : file_.communicators) {
      if (entry.handle != handle || entry.id == 0) continue;
      WatchCommunicator& copy = used_.emplace_back(entry);
      copy.id &= INT64_MAX;
      if (copy.run_count > kWatchRuns) copy.run_count = 0;
      return copy;
    }
    return {};
  }

  static std::int32_t world_rank(const WatchCommunicator& communicator, std::int64_t rank) {
    for (const WatchRun& run : std::span(communicator.members, communicator.run_count)) {
      if (rank >= 0 && rank < run.count) {
        const std::int64_t found = run.first + rank * run.stride;
        if (found >= 0 && found <= INT32_MAX) return static_cast<std::int32_t>(found);
      }
      rank -= run.count;
    }
    return Operation::kUnknownPeer;
  }

  void add_message(Kind kind, std::uint64_t handle, std::int32_t peer, std::int32_t tag,
                   std::vector<Operation>& operations) {
    const bool is_any = peer == file_.any_source;
    if (peer < 0 && !is_any) return;  // MPI_PROC_NULL
    const WatchCommunicator communicator = find(handle);
    operations.push_back({.kind = kind,
                          .communicator = communicator.id,
                          .peer = is_any ? Operation::kAny : world_rank(communicator, peer),
                          .tag = std::max(tag, Operation::kAny)});
  }

  static Operation collective(const WatchCommunicator& communicator, std::uint32_t number,
                              WatchCollective made) {
    return {.kind = Kind::collective,
            .communicator = communicator.id,
            .peer = world_rank(communicator, made.root),
            .number = number,
            .function = watched_function(made.function).name};
  }

  void add_operations(const WatchCall& made, std::vector<Operation>& operations) {
    switch (watched_function(made.function).kind) {
      case kWatchSend:
        return add_message(Kind::send, made.comm, made.peer, made.tag, operations);
      case kWatchExchange:
        add_message(Kind::receive, made.comm, made.peer, made.tag, operations);
        return add_message(Kind::send, made.comm, made.send_peer, made.send_tag, operations);
      case kWatchReceive:
      case kWatchProbe:
        return add_message(Kind::receive, made.comm, made.peer, made.tag, operations);
      case kWatchCollective:
      case kWatchDuplicate:
      case kWatchDerive:
        return operations.push_back(
            collective(find(made.comm), made.number, {made.function, made.peer}));
      case kWatchFinalize:
        return operations.push_back({.kind = Kind::finalize});
      default:
        return operations.push_back({});
    }
  }

  void add_requests() {
    const std::size_t count = std::min<std::size_t>(thread_.awaited_count, kWatchAwaited);
    bool has_unknown = count < thread_.awaited_count;
    for (const std::uint64_t handle : std::span(thread_.awaited, count)) {
      if (handle == file_.null_request || (handle & file_.done_mask) == file_.done_bits) continue;
      const WatchRequest request = file_.requests[watch_hash(handle)];
      if (request.handle == handle) {
        add_operations(request.call, call_.operations);
      } else {
        has_unknown = true;
      }
    }
    if (has_unknown) call_.operations.emplace_back();
  }

  void add_recent_messages() {
    for (std::uint64_t age = 1; age < kWatchHistory && age <= thread_.calls / 2; ++age) {
      const WatchKind kind = watched_function(earlier_call(age).function).kind;
      if (kind != kWatchSend && kind != kWatchReceive && kind != kWatchExchange) continue;
      std::vector<Operation> messages;
      add_operations(earlier_call(age), messages);
      for (const Operation& message : messages) {
        if (std::ranges::count(call_.recent, message) == 0) call_.recent.push_back(message);
      }
      if (call_.recent.size() >= kRecentMessages) return;
    }
  }

  void add_communicator(const WatchCommunicator& entry) {
    wire::MpiCommunicator& added = call_.communicators.emplace_back();
    added.id = entry.id;
    added.name.assign(entry.name, strnlen(entry.name, sizeof entry.name));
    for (const WatchRun& run : std::span(entry.members, entry.run_count)) {
      added.members.push_back({run.first, run.stride, run.count});
    }
    for (std::uint32_t age = 0; age < kWatchCollectives && age < entry.collectives; ++age) {
      const std::uint32_t number = entry.collectives - age;
      call_.recent.push_back(collective(entry, number, entry.latest[number % kWatchCollectives]));
    }
  }

  const WatchFile& file_;
  const WatchThread& thread_;
  std::vector<WatchCommunicator> used_;
  wire::MpiCall call_;
};

}  // namespace

std::optional<WatchRecord> WatchRecord::open(const std::string& path) {
  const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (fd < 0) return std::nullopt;
  struct stat status {};
  void* memory = MAP_FAILED;
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == sizeof(WatchFile)) {
    memory = mmap(nullptr, sizeof(WatchFile), PROT_READ, MAP_SHARED, fd, 0);
  }
  close(fd);
  if (memory == MAP_FAILED) return std::nullopt;
  std::shared_ptr<const WatchFile> file(static_cast<WatchFile*>(memory),
                                        [](WatchFile* mapped) { munmap(mapped, sizeof *mapped); });
  if (load_shared(file->magic) != WATCH_MAGIC) return std::nullopt;
  return WatchRecord(std::move(file));
}

WatchRecord::Reading WatchRecord::read() const {
  Reading reading{};
  for (const WatchThread& thread : watched_threads(*file_)) {
    reading.calls += load_shared(thread.calls);
    reading.is_inside |= load_shared(thread.frame) != 0;
  }
  return reading;
}

std::vector<wire::MpiCall> WatchRecord::waits(Rank rank) const {
  std::vector<wire::MpiCall> calls;
  bool has_free_thread = false;
  for (const WatchThread& thread : watched_threads(*file_)) {
    if (load_shared(thread.is_taken) == 0) continue;
    if (const auto copy = copy_inside_call(thread)) {
      calls.push_back(CallReader(*file_, *copy).read());
    } else {
      has_free_thread = true;
    }
  }
  for (wire::MpiCall& call : calls) {
    call.rank = rank;
    call.has_free_thread = has_free_thread;
  }
  return calls;
}

}  // namespace convene::inspect
