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

// Of the job with this id, or of all that have ranks.
std::vector<Snapshot> sample(const std::string& id) {
  std::vector<Snapshot> jobs;
  for (const FoundTree& tree : survey_trees().trees) {
    // One wait for a silent host is enough, however many jobs it has.
    RankSet silent_hosts;
    try {
      for (const wire::JobSummary& job : tree.state.jobs) {
        if (id.empty() ? job.placement.empty() : job.id != id) continue;
        jobs.push_back(take_snapshot(*tree.control, tree.state, job, silent_hosts));
        silent_hosts.add(jobs.back().silent_hosts);
      }
    } catch (const DaemonLost&) {
      continue;  // it has just ended
    }
  }
  return jobs;
}

void show_live(const std::string& id, Millis interval) {
  FullScreen terminal;
  Usage usage;
  Millis pause = kFirstInterval;
  do {
    usage.update(sample(id));
    FullScreen::draw(usage.render(Screen::of_standard_output()) + "q quits");
  } while (terminal.pause(std::exchange(pause, interval)));
}

int top(const Arguments& arguments) {
  const Millis interval =
      std::clamp<Millis>(arguments.duration("--interval", kInterval), 50, INT32_MAX);
  const std::string id =
      arguments.operands().empty() ? "" : require_job(arguments.operand(0)).job.id;
  if (isatty(STDOUT_FILENO) != 0 && !arguments.has("--json") && !arguments.has("--once")) {
    show_live(id, interval);
    return 0;
  }
  Usage usage;
  usage.update(sample(id));
  poll(nullptr, 0, static_cast<int>(arguments.has("--interval") ? interval : kFirstInterval));
  usage.update(sample(id));
  print(arguments.has("--json") ? usage.to_json().dump()
                                : usage.render(Screen::of_standard_output()));
  return 0;
}

constexpr Option kOptions[] = {
    {"--interval", "S", "Time between samples (1)"},
    {"--once", "", "Print one sample, as it does into a pipe"},
    kJsonOption,
};
constexpr OptionGroup kGroups[] = {{"Options", kOptions}};

}  // namespace

extern constinit const Command kTopCommand{
    .name = "top",
    .operands = "[JOB]",
    .summary = "Watch the CPU and memory of each rank",
    .groups = kGroups,
    .examples = "convene top\nconvene top --once halo",
    .main = top,
    .max_operands = 1,
};

}  // namespace convene
