#include "client/cli/state/stacks.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/tree/inquiry.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kStacksShown = 6;
constexpr std::size_t kFramesShown = 7;

}  // namespace

wire::StacksReport gather_stacks(Control& control, const Snapshot& snapshot) {
  const wire::Look look;
  const HostSet hosts =
      reachable(snapshot.tree, snapshot.job.placement.hosts()).minus(snapshot.silent_hosts);
  if (hosts.empty()) return {};
  const auto answers = control.ask({std::string(wire::StacksReport::kTopic), snapshot.job.number,
                                    Bytes(wire::encode(look)), hosts},
                                   HostSet::only(kRootHost),
                                   monotonic_millis() + look.longest() + 2 * kAnswerPatience);
  return answers.empty() ? wire::StacksReport() : wire::decode<wire::StacksReport>(answers[0].body);
}

const wire::StackGroup* stack_of(Rank rank, const wire::StacksReport& report) {
  const auto found = std::ranges::find_if(report.stacks, [&](const wire::StackGroup& stack) {
    return stack.is_telling && stack.ranks.contains(rank);
  });
  return found != report.stacks.end() ? &*found : nullptr;
}

std::vector<wire::StackGroup> choose_stacks(const wire::StacksReport& report,
                                            const RankSet& first) {
  std::vector<wire::StackGroup> chosen = report.stacks;
  const auto order = [&](const wire::StackGroup& stack) {
    const bool is_suspect = stack.ranks.minus(first).empty();
    return (is_suspect ? 0 : 2) + (stack.is_telling ? 0 : 1);
  };
  std::stable_sort(chosen.begin(), chosen.end(),
                   [&](const auto& one, const auto& other) { return order(one) < order(other); });
  chosen.resize(std::min(chosen.size(), kStacksShown));
  return chosen;
}

std::vector<std::string> describe_stacks(const std::vector<wire::StackGroup>& chosen,
                                         const wire::StacksReport& report) {
  std::vector<std::string> lines;
  for (const wire::StackGroup& stack : chosen) {
    const std::vector<wire::StackFrame>& frames = stack.frames;
    const std::string ranks = stack.ranks.describe();
    if (frames.empty()) {
      lines.push_back(fmt::format("no stack for {}: {}", ranks, printable(stack.error)));
      continue;
    }
    lines.push_back(fmt::format("{}{} in {}", stack.is_main_thread ? "" : "a thread of ", ranks,
                                frames[0].text()));
    for (std::size_t depth = 1; depth < std::min(frames.size(), kFramesShown); ++depth)
      lines.push_back("  from " + frames[depth].text());
    if (frames.size() > kFramesShown)
      lines.push_back("  and " + counted(frames.size() - kFramesShown, "more frame"));
  }
  if (report.stacks.size() > chosen.size()) {
    lines.push_back(fmt::format("and {}, which `convene why --stacks --json` lists",
                                counted(report.stacks.size() - chosen.size(), "more stack")));
  }
  if (!report.lack_py_spy.empty())
    lines.emplace_back("for the lines of Python code, install py-spy: `pip install py-spy`");
  return lines;
}

}  // namespace convene
