#include "client/cli/state/why_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/state/explanation.h"
#include "client/cli/state/stacks.h"
#include "client/cli/state/verdict.h"
#include "client/cli/tree/inquiry.h"
#include "common/base/text.h"

namespace convene {
namespace {

std::string verdict_in_words(const Verdict& verdict, const Screen& screen) {
  constexpr std::pair<std::string_view, Tone> kWords[] = {
      {"stuck", Tone::bad},
      {"waiting for a straggler", Tone::warning},
      {"making progress", Tone::good},
      {"cannot tell", Tone::warning}};
  const auto [words, tone] = kWords[static_cast<int>(verdict.kind)];
  return fmt::format("{}: {}", screen.paint(words, tone), verdict.reason);
}

// "in MPI_Recv at exchange (halo.c:42)"
std::string place_in_words(const wire::StackGroup& stack) {
  const auto own = std::ranges::find(stack.frames, true, &wire::StackFrame::is_own);
  if (own == stack.frames.begin()) return own != stack.frames.end() ? "at " + own->text() : "";
  return "in " + stack.frames[0].text() + (own != stack.frames.end() ? " at " + own->text() : "");
}

std::string suspects_in_words(const Snapshot& snapshot, const RankSet& ranks,
                              const wire::StacksReport& report) {
  const auto pid = snapshot.ranks.at(ranks.front()).pid();
  std::string text = fmt::format("look at {} on {}{}", ranks.describe(),
                                 host_names(snapshot.tree, snapshot.hosts_of(ranks)),
                                 pid && ranks.size() == 1 ? fmt::format(" (pid {})", *pid) : "");
  if (snapshot.ranks[ranks.front()].has_ended()) return text + ", which ended early";
  const wire::StackGroup* stack = stack_of(ranks.front(), report);
  if (stack == nullptr || stack->frames.empty()) return text;
  const bool is_one_place = ranks.minus(stack->ranks).empty();
  return fmt::format("{}{} {}", text,
                     is_one_place ? "," : fmt::format("; rank {} is", ranks.front()),
                     place_in_words(*stack));
}

// Only with --watch, since a few samples cannot rank ranks that differ a little.
std::string slowest_in_words(const wire::StacksReport& report) {
  constexpr std::size_t kShown = 4;
  std::vector<wire::BehaviourGroup> groups = report.behaviours;
  std::stable_sort(groups.begin(), groups.end(), [](const auto& one, const auto& other) {
    return one.percent_outside > other.percent_outside;
  });
  std::vector<std::string> parts;
  for (const wire::BehaviourGroup& group : std::span(groups).first(std::min(groups.size(), kShown)))
    parts.push_back(fmt::format("{} {}%", group.ranks.describe(), group.percent_outside));
  return "time outside MPI: " + join(parts, "; ") +
         (groups.size() > kShown ? "; the rest less" : "");
}

}  // namespace

Findings findings_of(const Snapshot& snapshot, const Diagnosis& diagnosis,
                     const wire::StacksReport& report, const Screen& screen, Millis stalled_for) {
  const Verdict verdict = judge(snapshot, diagnosis, report, stalled_for);
  std::vector<std::string> lines{verdict_in_words(verdict, screen)};
  if (!verdict.ranks.empty()) lines.push_back(suspects_in_words(snapshot, verdict.ranks, report));
  const auto raised = std::ranges::find_if(
      report.exceptions, [&](const auto& each) { return verdict.ranks.contains(each.rank); });
  if (raised != report.exceptions.end()) lines.push_back(raised->quote);
  if (!report.watched.empty() && !report.ranks_that_are(wire::Behaviour::working).empty())
    lines.push_back(slowest_in_words(report));
  lines.insert(lines.end(), verdict.calls.begin(), verdict.calls.end());
  for (std::string& line : explain(snapshot, diagnosis, screen)) lines.push_back(std::move(line));
  return {std::string(name_of(verdict.kind)), verdict.ranks, join(lines, "\n"),
          join(describe_stacks(choose_stacks(report, verdict.ranks), report), "\n"), report.stacks};
}

Findings findings_of(const wire::Evidence& evidence) {
  HostReports reports;
  for (const wire::Answer& answer : evidence.answers) {
    if (answer.error.empty())
      reports.emplace_back(answer.host, wire::decode<wire::RanksReport>(answer.body));
  }
  const Snapshot snapshot = assemble_snapshot(evidence.tree, evidence.job, reports);
  return findings_of(snapshot, diagnose(snapshot),
                     wire::decode<wire::StacksReport>(evidence.stacks), {}, evidence.stalled_for);
}

}  // namespace convene
