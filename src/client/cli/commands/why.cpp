// convene why: whether a job is stuck, and which rank to look at.
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "client/cli/state/explanation.h"
#include "client/cli/state/stacks.h"
#include "client/cli/state/why_report.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

void print_lines(const std::vector<std::string>& lines) {
  if (!lines.empty()) print(join(lines, "\n") + '\n');
}

void show_waits_alone(const Snapshot& snapshot, const Diagnosis& diagnosis, const Screen& screen) {
  print_lines(explain(snapshot, diagnosis, screen));
  if (!snapshot.is_live || !diagnosis.blockages.empty() || snapshot.job.placement.empty()) return;
  print_lines({"no rank waits for a daemon"});
  print_lines(describe_all_ranks(snapshot));
  print_lines(
      {fmt::format("`convene why --stacks {}` shows where they are", printable(snapshot.job.id))});
}

// The cause of a job that timed out repeats the start of the findings.
std::string headline_before(const Findings& findings, const Subject& subject) {
  std::string headline = subject.headline();
  if (findings.kind.empty()) return headline;
  return headline.substr(
      0, headline.find("\n  " + std::string(split(findings.summary, '\n').front())));
}

int show_why(const Arguments& arguments, const Subject& subject) {
  const bool as_json = arguments.has("--json");
  const Screen screen = as_json ? Screen() : Screen::of_standard_output();
  const Snapshot snapshot = take_snapshot(subject);
  const Diagnosis diagnosis = diagnose(snapshot);
  const bool wants_stacks =
      arguments.has("--stacks") || (!as_json && !arguments.has("--no-stacks"));
  Findings findings = subject.past ? subject.past->findings : Findings();
  if (!as_json) print_lines({screen.paint(headline_before(findings, subject), Tone::heading)});
  if (wants_stacks && subject.live && (as_json || !snapshot.job.placement.empty()))
    findings =
        findings_of(snapshot, diagnosis, gather_stacks(*subject.tree->control, snapshot), screen);

  if (as_json) {
    Json report = subject.to_json();
    add_diagnosis(snapshot, diagnosis, report);
    if (!findings.kind.empty()) findings.add_to(report);
    print(report.dump());
  } else if (findings.kind.empty()) {
    show_waits_alone(snapshot, diagnosis, screen);
  } else {
    print_lines({findings.text()});
  }
  return 0;
}

int why(const Arguments& arguments) {
  return with_subject(arguments.operand(0),
                      [&](const Subject& subject) { return show_why(arguments, subject); });
}

constexpr Option kWhyOptions[] = {
    {"--stacks", "", "With --json, add the verdict and the stacks"},
    {"--no-stacks", "", "Show at once only what the daemons know"},
    kJsonOption,
};
constexpr OptionGroup kWhyGroups[] = {{"Options", kWhyOptions}};

}  // namespace

extern constinit const Command kWhyCommand{
    .name = "why",
    .operands = "[JOB]",
    .summary = "Say whether a job is stuck, and which rank to look at",
    .groups = kWhyGroups,
    .examples = "convene why\nconvene why --stacks --json halo",
    .main = why,
    .max_operands = 1,
};

}  // namespace convene
