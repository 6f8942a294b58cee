// convene top: CPU and memory by rank.
#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "client/cli/state/usage.h"
#include "client/display/console.h"
#include "client/display/full_screen.h"

namespace convene {
namespace {

constexpr Millis kInterval = 1000;
constexpr Millis kFirstInterval = 300;

// Of the jobs that have hosts: the subject's, or without one all.
std::vector<Snapshot> sample(const std::optional<Subject>& subject) {
  std::vector<Snapshot> jobs;
  for (const FoundTree& tree : survey_trees().trees) {
    // One wait for a silent host is enough, however many jobs it has.
    RankSet silent_hosts;
    try {
      for (const wire::JobSummary& job : tree.state.jobs) {
        if (job.placement.empty() || (subject && !subject->includes(job))) continue;
        jobs.push_back(take_snapshot(*tree.control, tree.state, job, silent_hosts));
        silent_hosts.add(jobs.back().silent_hosts);
      }
    } catch (const DaemonLost&) {
      continue;  // it has just ended
    }
  }
  return jobs;
}

void show_live(const std::optional<Subject>& subject, Millis interval) {
  FullScreen terminal;
  Usage usage;
  Millis pause = kFirstInterval;
  do {
    usage.update(sample(subject));
    FullScreen::draw(usage.render(Screen::of_standard_output()) + "q quits");
  } while (terminal.pause(std::exchange(pause, interval)));
}

int top(const Arguments& arguments) {
  const Millis interval =
      std::clamp<Millis>(arguments.duration("--interval", kInterval), 50, INT32_MAX);
  std::optional<Subject> subject;
  if (!arguments.operands().empty()) subject = require_subject(arguments.operand(0));
  if (subject && subject->summary().state == wire::JobState::ended) subject->refuse_as_ended();
  if (isatty(STDOUT_FILENO) != 0 && !arguments.has("--json") && !arguments.has("--once")) {
    show_live(subject, interval);
    return 0;
  }
  Usage usage;
  usage.update(sample(subject));
  poll(nullptr, 0, static_cast<int>(arguments.has("--interval") ? interval : kFirstInterval));
  usage.update(sample(subject));
  print(arguments.has("--json") ? usage.to_json().dump()
                                : usage.render(Screen::of_standard_output()));
  return 0;
}

constexpr Option kTopOptions[] = {
    {"--interval", "S", "Time between samples (1)"},
    {"--once", "", "Print one sample, as it does into a pipe"},
    kJsonOption,
};
constexpr OptionGroup kTopGroups[] = {{"Options", kTopOptions}};

}  // namespace

extern constinit const Command kTopCommand{
    .name = "top",
    .operands = "[JOB]",
    .summary = "Watch the CPU and memory of each rank",
    .groups = kTopGroups,
    .examples = "convene top\nconvene top --once halo",
    .main = top,
    .max_operands = 1,
};

}  // namespace convene
