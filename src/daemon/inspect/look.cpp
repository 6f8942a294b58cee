#include "daemon/inspect/look.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <random>
#include <thread>

#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/inspect/rank_sampler.h"

namespace convene::inspect {
namespace {

constexpr Millis kBetweenSamples = 80;
constexpr int kFewestSamples = 4;
constexpr std::uint32_t kMostThreads = 16;
constexpr std::size_t kCrashFramesShown = 12;

// Calls `work` with each index below `count`, from a few threads.
template <class Work>
void in_parallel(std::size_t count, const Work& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(
      std::min<std::size_t>(count, std::clamp(usable_cpu_count(), 4U, kMostThreads)));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    });
  }
}

class Look {
 public:
  explicit Look(const wire::LookRequest& request)
      : request_(request), deadline_(request.look.window + request.look.patience * 3 / 4) {
    std::ranges::copy_if(request.ranks.ranks, std::back_inserter(ranks_), has_process);
    samplers_.resize(ranks_.size());
    python_.resize(ranks_.size());
    const Processes processes;
    in_parallel(ranks_.size(), [&](std::size_t i) {
      samplers_[i] = std::make_unique<RankSampler>(ranks_[i], request, processes);
    });
  }

  wire::LookResult take() {
    wire::LookResult result;
    {
      const std::jthread python([&] { read_python(result.report.lack_py_spy); });
      const std::jthread watch([this](const std::stop_token& stop) { read_watch_records(stop); });
      sample_for_the_window();
    }
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      const auto earlier =
          std::ranges::find(request_.earlier, ranks_[i].rank, &wire::RankMarks::rank);
      result.report.merge(samplers_[i]->conclude(
          earlier != request_.earlier.end() ? &*earlier : nullptr, python_[i]));
      result.marks.push_back(samplers_[i]->marks());
    }
    return result;
  }

 private:
  // The pauses vary, so that the samples do not fall in step with the program's loop.
  void sample_for_the_window() {
    std::minstd_rand random(getpid());
    const Deadline window(request_.look.window);
    // The first sample loads what unwinding needs. It does not count, since a job that has only
    // just hung is still acknowledging its last messages.
    const Deadline settled(request_.look.window / 8);
    sample_all();
    usleep(1000 * settled.remaining());
    sample_all();
    for (const auto& sampler : samplers_) sampler->forget_all_but_last_sample();
    measure_all();
    for (int samples = 1; !deadline_.passed() && (samples < kFewestSamples || !window.passed());
         ++samples) {
      const Millis pause = std::min(kBetweenSamples, request_.look.window / kFewestSamples);
      usleep(pause * (500 + random() % 1000));
      sample_all();
    }
    measure_all();
  }

  void sample_all() {
    in_parallel(ranks_.size(), [&](std::size_t i) { samplers_[i]->sample(deadline_); });
  }

  void measure_all() {
    const Processes processes;
    const SocketBytes sockets = count_socket_bytes(request_.store_port);
    in_parallel(ranks_.size(), [&](std::size_t i) { samplers_[i]->measure(processes, sockets); });
  }

  void read_watch_records(const std::stop_token& stop) {
    while (!request_.watch_prefix.empty() && !stop.stop_requested()) {
      for (const auto& sampler : samplers_) sampler->read_watch_record();
      usleep(1000);
    }
  }

  void read_python(RankSet& lack_py_spy) {
    if (!request_.look.with_python) return;
    std::vector<std::string> programs(ranks_.size());
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      if (!is_python(samplers_[i]->process())) continue;
      programs[i] = find_py_spy(samplers_[i]->process());
      if (programs[i].empty()) lack_py_spy.add(ranks_[i].rank);
    }
    in_parallel(ranks_.size(), [&](std::size_t i) {
      if (!programs[i].empty())
        python_[i] =
            read_python_stacks(programs[i], samplers_[i]->process(), deadline_.remaining());
    });
  }

  const wire::LookRequest& request_;
  const Deadline deadline_;
  std::vector<wire::RankReport> ranks_;
  std::vector<std::unique_ptr<RankSampler>> samplers_;
  std::vector<PythonStacks> python_;
};

}  // namespace

wire::LookResult take_look(const wire::LookRequest& request) {
  return Look(request).take();
}

std::string describe_crash(pid_t process, const std::vector<std::uint64_t>& addresses) {
  AddressSpace space(process);
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < addresses.size() && lines.size() < kCrashFramesShown; ++i) {
    if (i > 1 && addresses[i] == addresses[i - 1]) {
      if (!lines.back().ends_with("and again")) lines.back() += ", again and again";
      continue;
    }
    const Address address = addresses[i] - (i > 0 ? 1 : 0);  // a return address is past its call
    const Symbol& symbol = space.symbol_at(address);
    for (const wire::StackFrame& frame : describe(space, {address, 0, {}, &symbol}))
      lines.push_back((lines.empty() ? "in " : "from ") + frame.text());
    if (symbol.function == "main") break;
  }
  return join(lines, "\n") + '\n';
}

}  // namespace convene::inspect
