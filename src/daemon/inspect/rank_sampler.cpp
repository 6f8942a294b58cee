#include "daemon/inspect/rank_sampler.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <span>

#include "common/os/system.h"
#include "common/os/tracing.h"
#include "daemon/inspect/libraries.h"
#include "daemon/inspect/sleeps.h"

namespace convene::inspect {
namespace {

using wire::Behaviour;

constexpr int kTriesToCatch = 30;  // a thread that sleeps only briefly
constexpr int kTriesToUnwind = 3;
constexpr std::size_t kThreadsShown = 4;
// Below these, a rank only naps and checks for something.
constexpr Millis kLeastCpuPercent = 5;
constexpr Millis kLeastCpuTime = 30;
constexpr std::uint64_t kLeastBytesPerSecond = 32 * 1024;
// A file system on the same network causes some traffic too.
constexpr std::uint64_t kLeastRdmaBytesPerSecond = 64 * 1024;

// The wire has no room for the highest bit.
std::uint64_t for_wire(std::uint64_t hash) {
  return hash & INT64_MAX;
}

bool is_waiting(const ThreadSample& thread) {
  return thread.doing >= Doing::polling;
}

bool differ(const std::vector<std::uint64_t>& one, const std::vector<std::uint64_t>& other) {
  return !std::ranges::equal(one, other, [](std::uint64_t a, std::uint64_t b) {
    return a == 0 || b == 0 || for_wire(a) == for_wire(b);
  });
}

// While the main thread naps or reads, another that waits for a message only listens for one. The
// rank as a whole does not wait for it.
void discount_listeners(std::vector<ThreadSample>& threads, pid_t main) {
  const auto found = std::ranges::find(threads, main, &ThreadSample::thread);
  if (found == threads.end() || found->doing != Doing::sleeping || is_futex_wait(*found->sleeps_in))
    return;
  for (ThreadSample& thread : threads) {
    if (is_waiting(thread)) thread.doing = Doing::sleeping;
  }
}

// Python's frames take the place of the interpreter's. A call into MPI has no Python frame.
std::vector<wire::StackFrame> with_python(const ThreadSample& thread,
                                          std::vector<wire::StackFrame> frames) {
  if (is_entry_point(thread.call) && frames.front().is_own)
    frames.insert(frames.begin(), {thread.call});
  return frames;
}

}  // namespace

RankSampler::RankSampler(const wire::RankReport& rank, const wire::LookRequest& request,
                         const Processes& processes)
    : rank_(rank),
      request_(request),
      process_(processes.main_process_of(rank.pid)),
      may_trace_(obtain_leave_to_trace(process_, request.warden)),
      space_(std::make_unique<AddressSpace>(process_)) {
  if (!request.watch_prefix.empty())
    watch_record_ = WatchRecord::open(request.watch_prefix + std::to_string(rank.rank));
}

// A thread that has slept, read or written lately may be halfway through a large call, and a stop
// cuts some of those short for good. So a look that nobody asked for waits for it to sleep, and
// stops only one that has done none of that since the last sample, or in all of that wait.
std::optional<ThreadSample> RankSampler::sample_thread(pid_t id, Thread& thread) {
  const bool is_main = id == process_;
  std::optional<std::uint64_t> calls_at_first_try;
  const auto may_stop = [&](bool has_waited) {
    if (request_.look.is_asked) return true;
    const std::uint64_t calls = blocking_calls_of(id);
    if (!calls_at_first_try) calls_at_first_try = calls;
    return StoppedThread::kIsHarmless &&
           (calls == thread.calls || (has_waited && calls == calls_at_first_try));
  };
  for (int tries = 0, copies = 0; tries < kTriesToCatch + kTriesToUnwind; ++tries) {
    if (tries > 0) usleep(1000);
    const std::optional<SystemCall> call = system_call_of(id);
    if (call && thread.idle && thread.idle->sleeps_in == call) return thread.idle;
    const auto image = call                               ? space_->copy_sleeping(id, *call)
                       : may_stop(tries >= kTriesToCatch) ? space_->copy_running(id)
                                                          : std::nullopt;
    if (!image) continue;
    if (!call) thread.calls = blocking_calls_of(id);  // the stop itself has counted as one
    ThreadSample sample = interpret(*space_, *image, id, is_main, call);
    // A few instructions have no unwinding table, and a thread that naps may wake and change its
    // stack during the copy. Either way, it would seem to be somewhere else.
    if (++copies < kTriesToUnwind && !is_unwound(sample.frames)) continue;
    thread.spins_for_a_library |= !call && sample.doing == Doing::nothing;
    if (sample.doing == Doing::nothing && !is_main) thread.idle = sample;
    return sample;
  }
  return std::nullopt;
}

void RankSampler::sample(const Deadline& deadline) {
  if (!may_trace_) return;
  Sample threads;
  bool is_on_disk = false;
  for (const pid_t id : threads_of(process_)) {
    if (deadline.passed()) return;
    std::optional<ThreadSample> thread = sample_thread(id, threads_[id]);
    if (!thread && read_thread(id)) ++missed_samples_;
    if (!thread || thread->frames.empty()) continue;
    if (thread->frames.back().symbol->file.empty()) space_->refresh();
    has_other_program_threads_ |= id != process_ && thread->runs_program_code;
    if (thread->doing == Doing::nothing && id != process_) continue;
    is_on_disk |= thread->sleeps_in && waits_for_disk(process_, id, *thread->sleeps_in);
    threads.push_back(std::move(*thread));
  }
  times_on_disk_ += is_on_disk ? 1 : 0;
  discount_listeners(threads, process_);
  std::stable_sort(threads.begin(), threads.end(),
                   [](const auto& one, const auto& other) { return one.doing > other.doing; });
  if (!threads.empty()) samples_.push_back(std::move(threads));
}

void RankSampler::forget_all_but_last_sample() {
  if (!samples_.empty()) samples_.erase(samples_.begin(), samples_.end() - 1);
  missed_samples_ = times_on_disk_ = 0;
}

void RankSampler::read_watch_record() {
  if (!watch_record_) return;
  ++readings_;
  readings_outside_ += watch_record_->read().is_inside ? 0 : 1;
}

void RankSampler::measure(const Processes& processes, const SocketBytes& sockets) {
  wire::RankMarks marks{.rank = rank_.rank, .at = monotonic_millis()};
  for (const Process& process : processes.family_of(rank_.pid)) {
    is_stopped_ |= is_stopped(process);
    has_children_ |= process.parent == process_;
    (process.pid == process_ ? marks.own_cpu_time : marks.others_cpu_time) += process.cpu_time;
    const auto [read, written] = bytes_moved_by(process.pid);
    marks.bytes_read += read;
    marks.bytes_written += written;
    for (const pid_t thread : threads_of(process.pid)) {
      const std::optional<SystemCall> call = system_call_of(thread);
      waits_for_user_ |= call && waits_for_user(process.pid, *call, rank_.pid);
    }
  }
  for (const auto& [id, thread] : threads_) {
    if (thread.spins_for_a_library)
      marks.own_cpu_time -= read_thread(id).value_or(Process()).cpu_time;
  }
  const Traffic traffic = measure_traffic(process_, *space_, sockets);
  marks.socket_bytes = traffic.sockets.to_ranks;
  marks.bytes_read += traffic.sockets.to_services;
  marks.rdma_bytes = traffic.rdma_bytes;
  marks.shared_memory_hash = for_wire(traffic.shared_memory_hash);
  // A loop that does a little work between its tests may keep all of its state there.
  if (count(Doing::polling) > 0) marks.globals_hash = for_wire(hash_globals(process_, *space_));
  if (watch_record_) marks.calls = for_wire(watch_record_->read().calls);
  if (!samples_.empty() && samples_.back().front().doing != Doing::computing) {
    const ThreadSample& thread = samples_.back().front();
    marks.place = for_wire(thread.place);
    if (is_waiting(thread))
      std::ranges::transform(thread.variables, std::back_inserter(marks.variables), for_wire);
    if (is_waiting(thread) && thread.sleeps_in && is_futex_wait(*thread.sleeps_in))
      marks.wake_ups = times_asleep(thread.thread);
  }
  marks_.push_back(std::move(marks));
}

std::size_t RankSampler::count(Doing doing) const {
  return std::ranges::count_if(samples_, [&](const Sample& threads) {
    return std::ranges::count(threads, doing, &ThreadSample::doing) > 0;
  });
}

// A rank that polls is caught between two tests now and then, but in the same function.
bool RankSampler::stays_in_one_call() const {
  const bool is_always_inside = count(Doing::communicating) == samples_.size();
  if (!is_always_inside && 4 * count(Doing::polling) < 3 * samples_.size()) return false;
  const auto caller_of = [](const ThreadSample& thread) {
    return thread.first_own < thread.frames.size()
               ? thread.frames[thread.first_own].symbol->function
               : "";
  };
  const ThreadSample& first = std::ranges::find_if(samples_, [](const Sample& threads) {
                                return is_waiting(threads.front());
                              })->front();
  const auto is_there = [&](const Sample& threads) {
    const ThreadSample& thread = threads.front();
    if (!is_waiting(thread)) return caller_of(thread) == caller_of(first);
    return thread.place == first.place && !differ(thread.variables, first.variables);
  };
  return std::ranges::all_of(samples_, is_there) && 2 * count(Doing::computing) < samples_.size();
}

// A rank that waits may spin, and its library may read and write a little as it does.
bool RankSampler::has_moved(const wire::RankMarks& before, bool is_held) const {
  const wire::RankMarks& now = marks_.back();
  const Millis elapsed = std::max<Millis>(now.at - before.at, 1);
  const auto is_busy = [&](Millis used) {
    return used >= std::max(kLeastCpuTime, elapsed * kLeastCpuPercent / 100);
  };
  const auto exceeds = [&](std::uint64_t from, std::uint64_t to, std::uint64_t per_second) {
    return to > from && (to - from) * 1000 / elapsed >= per_second;
  };
  const auto has_changed = [](std::uint64_t from, std::uint64_t to) {
    return from != 0 && to != 0 && from != to;
  };
  if (now.calls != before.calls || now.socket_bytes != before.socket_bytes ||
      now.shared_memory_hash != before.shared_memory_hash ||
      exceeds(before.rdma_bytes, now.rdma_bytes, kLeastRdmaBytesPerSecond) ||
      exceeds(before.bytes_read, now.bytes_read, kLeastBytesPerSecond) ||
      is_busy(now.others_cpu_time - before.others_cpu_time) || has_changed(before.place, now.place))
    return true;
  if (!is_held)
    return now.bytes_written != before.bytes_written ||
           is_busy(now.own_cpu_time - before.own_cpu_time);
  return exceeds(before.bytes_written, now.bytes_written, kLeastBytesPerSecond) ||
         (!before.variables.empty() && !now.variables.empty() &&
          differ(before.variables, now.variables)) ||
         has_changed(before.wake_ups, now.wake_ups) ||
         has_changed(before.globals_hash, now.globals_hash);
}

// Any other wait of a thread may be for a child or a thread that will get somewhere in time.
bool RankSampler::is_hung() const {
  const auto is_for_good = [&](const ThreadSample& thread) {
    if (!thread.sleeps_in) return thread.doing == Doing::nothing;
    const SystemCall& call = *thread.sleeps_in;
    if (!is_futex_wait(call)) return is_long_sleep(*space_, call);
    const bool is_for_thread =
        thread.doing == Doing::nothing || thread.call.find("join") != std::string::npos;
    const bool is_lock = wire::is_lock_call(thread.call);
    return has_no_time_limit(call) && ((is_for_thread && samples_.back().size() > 1) || is_lock ||
                                       (!has_other_program_threads_ && !has_children_));
  };
  return std::ranges::all_of(
      samples_, [&](const Sample& threads) { return std::ranges::all_of(threads, is_for_good); });
}

Behaviour RankSampler::behaviour(const wire::RankMarks* earlier) const {
  if (is_stopped_) return Behaviour::stopped;
  const bool waits_for_daemon = std::ranges::any_of(
      request_.ranks.waits, [&](const auto& wait) { return wait.ranks.contains(rank_.rank); });
  const bool is_held = !samples_.empty() && stays_in_one_call();
  if (has_moved(marks_.front(), is_held) || (earlier != nullptr && has_moved(*earlier, is_held)))
    return samples_.empty() ? Behaviour::unknown : Behaviour::working;
  if (waits_for_user_ && !is_held) return Behaviour::needs_input;
  if (2 * missed_samples_ >= samples_.size()) return Behaviour::unknown;
  if (2 * times_on_disk_ > samples_.size()) return Behaviour::needs_disk;
  if (is_held) return count(Doing::polling) > 0 ? Behaviour::polling : Behaviour::held;
  if (count(Doing::communicating) > 0 || 4 * count(Doing::computing) > samples_.size())
    return Behaviour::working;
  if (waits_for_daemon) return Behaviour::held;
  return is_hung() ? Behaviour::hung : Behaviour::asleep;
}

std::uint32_t RankSampler::percent_outside() const {
  // The record knows nothing of other libraries, such as PyTorch's.
  if (readings_outside_ < readings_)
    return static_cast<std::uint32_t>(100 * readings_outside_ / readings_);
  if (samples_.empty()) return 100;
  const auto outside = std::ranges::count_if(samples_, [](const Sample& threads) {
    return !is_waiting(threads.front()) ||
           std::ranges::count(threads, Doing::computing, &ThreadSample::doing) > 0;
  });
  return static_cast<std::uint32_t>(100 * outside / std::ssize(samples_));
}

// The place where the rank was seen most often, on the side of its calls where it spent most time.
const RankSampler::Sample* RankSampler::typical_sample() const {
  const bool is_mostly_waiting = percent_outside() < 50;
  std::map<std::uint64_t, std::size_t> counts;
  const Sample* typical = nullptr;
  std::size_t best = 0;
  for (const Sample& threads : samples_) {
    const bool is_on_that_side = is_waiting(threads.front()) == is_mostly_waiting;
    const std::size_t score =
        ++counts[threads.front().place] + (is_on_that_side ? samples_.size() : 0);
    if (score > std::exchange(best, std::max(best, score))) typical = &threads;
  }
  return typical;
}

wire::StacksReport RankSampler::conclude(const wire::RankMarks* earlier,
                                         const PythonStacks& python) const {
  const RankSet self = RankSet::only(rank_.rank);
  const Behaviour how = behaviour(earlier);
  wire::StacksReport report{
      .behaviours = {{self, how, how == Behaviour::held ? 0 : percent_outside()}}};
  if (watch_record_) report.watched = self;
  if (watch_record_ && (how == Behaviour::held || how == Behaviour::polling))
    report.calls = watch_record_->waits(rank_.rank);
  const Sample* threads = typical_sample();
  if (threads == nullptr) {
    report.stacks.push_back({self,
                             {},
                             !may_trace_ ? "it may not be traced (see kernel.yama.ptrace_scope)"
                                         : "a debugger has it, or it has ended"});
    return report;
  }
  for (const ThreadSample& thread :
       std::span(*threads).first(std::min(threads->size(), kThreadsShown))) {
    const auto frames = python.find(thread.thread);
    const bool has_python = frames != python.end() && !frames->second.empty();
    const bool is_librarys_helper = has_python && &thread != threads->data() &&
                                    thread.thread != process_ &&
                                    std::ranges::none_of(frames->second, &wire::StackFrame::is_own);
    if (is_librarys_helper) continue;
    report.stacks.push_back(
        {self, has_python ? with_python(thread, frames->second) : describe(*space_, thread), "",
         thread.thread == process_, &thread == threads->data()});
  }
  return report;
}

}  // namespace convene::inspect
