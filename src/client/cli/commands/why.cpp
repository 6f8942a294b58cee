// convene why: what a job waits for, and on whom.
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "client/cli/state/explanation.h"
#include "client/cli/state/stacks.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

void print_lines(const std::vector<std::string>& lines) {
  if (!lines.empty()) print(join(lines, "\n") + '\n');
}

int show_why(const Arguments& arguments, const Subject& subject) {
  const Snapshot snapshot = take_snapshot(subject);
  const Diagnosis diagnosis = diagnose(snapshot);
  const bool wants_stacks = arguments.has("--stacks") && subject.live;
  const auto stacks = [&] { return gather_stacks(*subject.tree->control, snapshot); };
  if (arguments.has("--json")) {
    Json report = subject.to_json();
    add_diagnosis(snapshot, diagnosis, report);
    if (wants_stacks) {
      report.set("stacks", Json::array(stacks(), [](const auto& stack) { return json_of(stack); }));
    }
    print(report.dump());
    return 0;
  }
  const Screen screen = Screen::of_standard_output();
  print_lines({screen.paint(subject.headline(), Tone::heading)});
  print_lines(explain(snapshot, diagnosis, screen));
  if (wants_stacks || (diagnosis.only_stacks_can_tell && !arguments.has("--no-stacks"))) {
    print("\n");
    print_lines(describe_stacks(stacks()));
  } else if (diagnosis.blockages.empty() && snapshot.job.state == wire::JobState::running) {
    print_lines({fmt::format("`convene why --stacks {}` shows where they are",
                             printable(snapshot.job.id))});
  }
  return 0;
}

int why(const Arguments& arguments) {
  return with_subject(arguments.operand(0),
                      [&](const Subject& subject) { return show_why(arguments, subject); });
}

constexpr Option kWhyOptions[] = {
    {"--stacks", "", "Gather the ranks' stacks, and fold equal ones"},
    {"--no-stacks", "", "Do not, even when only they can tell"},
    kJsonOption,
};
constexpr OptionGroup kWhyGroups[] = {{"Options", kWhyOptions}};

}  // namespace

extern constinit const Command kWhyCommand{
    .name = "why",
    .operands = "[JOB]",
    .summary = "Show what a job waits for, and on whom",
    .groups = kWhyGroups,
    .examples = "convene why\nconvene why --stacks halo",
    .main = why,
    .max_operands = 1,
};

}  // namespace convene
