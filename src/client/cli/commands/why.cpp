#include "client/cli/commands/why.h"

#include "client/cli/jobs/job_view.h"
#include "client/cli/options/arguments.h"
#include "client/cli/state/explanation.h"
#include "client/cli/state/stacks.h"
#include "client/cli/tree/inquiry.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

std::vector<wire::StackReport> gather_stacks(Control& control, const Snapshot& snapshot) {
  const wire::Query query{.job = snapshot.job.number,
                          .hosts = snapshot.job.placement.hosts().minus(snapshot.silent_hosts)};
  const auto inquiry = inquire<wire::StacksReport>(
      control, snapshot.tree, query, wire::StacksReport::kPatience + 2 * kAnswerPatience);
  warn_of_silence(snapshot.tree, inquiry.silent);
  std::vector<wire::StackReport> stacks;
  for (const auto& [host, report] : inquiry.reports) {
    stacks.insert(stacks.end(), report.stacks.begin(), report.stacks.end());
  }
  return fold_stacks(std::move(stacks));
}

void print_lines(const std::vector<std::string>& lines) {
  if (!lines.empty()) print(join(lines, "\n") + '\n');
}

int why(const Arguments& arguments) {
  const auto [tree, job] = require_job_or_record(arguments.operand(0));
  const Snapshot snapshot = take_snapshot({tree, job});
  const Diagnosis diagnosis = diagnose(snapshot);
  const bool wants_stacks = arguments.has("--stacks") && tree.control;
  if (arguments.has("--json")) {
    Json report = json_of(snapshot, diagnosis);
    if (wants_stacks) {
      report.set("stacks", Json::array(gather_stacks(*tree.control, snapshot),
                                       [](const auto& stack) { return json_of(stack); }));
    }
    print(report.dump());
    return 0;
  }
  const Screen screen = Screen::of_standard_output();
  print_lines({screen.paint(headline_of(job), Tone::heading)});
  print_lines(explain(snapshot, diagnosis, screen));
  if (wants_stacks) {
    print("\n");
    print_lines(describe_stacks(gather_stacks(*tree.control, snapshot)));
  } else if (diagnosis.blockages.empty() && job.state == wire::JobState::running) {
    print_lines({fmt::format("`convene why --stacks {}` shows where they are", printable(job.id))});
  }
  return 0;
}

constexpr Option kOptions[] = {
    {"--stacks", "", "Gather the ranks' stacks, and fold equal ones"},
    kJsonOption,
};
constexpr OptionGroup kGroups[] = {{"Options", kOptions}};

}  // namespace

std::string explain_job(Control& control, JobNumber job) {
  const auto tree =
      control.call<wire::TreeState>(wire::DescribeTree{}, monotonic_millis() + kAnswerPatience);
  if (!tree) return fmt::format("the daemon on {} has not answered", host_name());
  for (const wire::JobSummary& summary : tree->jobs) {
    if (summary.number != job) continue;
    const Snapshot snapshot = take_snapshot(control, *tree, summary);
    return "  " + join(explain(snapshot, diagnose(snapshot)), "\n  ");
  }
  return "its ranks have ended";
}

extern constinit const Command kWhyCommand{
    .name = "why",
    .operands = "[JOB]",
    .summary = "Show what a job waits for, and on whom",
    .groups = kGroups,
    .examples = "convene why\nconvene why --stacks halo",
    .main = why,
    .max_operands = 1,
};

}  // namespace convene
