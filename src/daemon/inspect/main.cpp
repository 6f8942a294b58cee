// convene-inspect TOPIC: reads a RanksReport on standard input, and writes that topic's report. It
// is a program of its own because /proc and debuggers can block, and a daemon must not.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "common/base/error.h"
#include "common/os/fd.h"
#include "daemon/inspect/backtrace.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

constexpr std::uint32_t kMostDebuggers = 16;

bool has_process(const wire::RankReport& rank) {
  return rank.pid != 0 && rank.activity != wire::Activity::exited;
}

wire::RanksReport measured(wire::RanksReport report) {
  const Processes processes;
  report.sampled_at = monotonic_millis();
  for (wire::RankReport& rank : report.ranks) {
    if (has_process(rank)) processes.measure(rank);
  }
  return report;
}

wire::StacksReport stacks_of(std::vector<wire::RankReport> ranks) {
  std::erase_if(ranks, [](const wire::RankReport& rank) { return !has_process(rank); });
  unsetenv("DEBUGINFOD_URLS");  // every host would download symbols for every rank
  const Processes processes;
  const Deadline deadline(wire::StacksReport::kPatience);
  std::vector<wire::StackReport> stacks(ranks.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < ranks.size(); index = next++) {
      try {
        stacks[index] = backtrace_of(processes.main_process_of(ranks[index].pid), deadline);
      } catch (const Error& error) {
        stacks[index].error = error.what();
      }
      stacks[index].ranks = RankSet::only(ranks[index].rank);
    }
  };
  {
    std::vector<std::jthread> workers(std::clamp(usable_cpu_count(), 2U, kMostDebuggers));
    for (std::jthread& worker : workers) worker = std::jthread(work);
  }
  return {std::move(stacks)};
}

std::string answer(std::string_view topic) {
  std::optional<std::string> input = read_all(STDIN_FILENO, limits::kControlFrame);
  if (!input) fail_errno("cannot read the request");
  auto report = wire::decode<wire::RanksReport>(Bytes(std::move(*input)));
  return topic == wire::StacksReport::kTopic ? wire::encode(stacks_of(std::move(report.ranks)))
                                             : wire::encode(measured(std::move(report)));
}

}  // namespace
}  // namespace convene::inspect

int main(int argc, char** argv) {
  using namespace convene;
  try {
    if (argc != 2 || isatty(STDIN_FILENO) != 0) fail("it is run by convened; try `convene why`");
    return write_all(STDOUT_FILENO, inspect::answer(argv[1])) ? 0 : 1;
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("convene-inspect: {}\n", error.what()));
    return 1;
  }
}
