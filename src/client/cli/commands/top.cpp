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

// Takes samples of the jobs that have hosts: the subject's, or without one all.
class Sampler {
 public:
  explicit Sampler(std::optional<Subject> subject) : subject_(std::move(subject)) {
    if (subject_) {
      kept_ = {*subject_->tree};
      return;
    }
    Survey survey({false});
    const std::size_t local = survey.trees.size();
    survey.add_all_registered();
    kept_.assign(survey.trees.begin() + static_cast<std::ptrdiff_t>(local), survey.trees.end());
  }

  std::vector<Snapshot> sample() const {
    std::vector<FoundTree> trees = subject_ ? std::vector<FoundTree>() : Survey({false}).trees;
    trees.insert(trees.end(), kept_.begin(), kept_.end());
    std::vector<Snapshot> jobs;
    for (const FoundTree& tree : trees) add_jobs_of(*tree.control, jobs);
    return jobs;
  }

 private:
  void add_jobs_of(Control& control, std::vector<Snapshot>& jobs) const try {
    const wire::DescribeTree question{.wanted = subject_ ? subject_->run.job.id : ""};
    auto state = control.call<wire::TreeState>(question, monotonic_millis() + kAnswerPatience)
                     .value_or(wire::TreeState());
    state.runs.clear();
    // One wait for a silent host is enough, however many jobs it has.
    HostSet silent_hosts;
    for (const wire::JobSummary& job : std::exchange(state.jobs, {})) {
      if (subject_ && !subject_->includes(job)) continue;
      jobs.push_back(take_snapshot(control, state, job, silent_hosts));
      silent_hosts.add(jobs.back().silent_hosts);
    }
  } catch (const DaemonLost&) {
    return;  // it has just ended
  }

  std::optional<Subject> subject_;
  std::vector<FoundTree> kept_;  // the connections that would each take a login to make again
};

void show_live(const Sampler& sampler, Millis interval) {
  FullScreen terminal;
  Usage usage;
  Millis pause = kFirstInterval;
  do {
    usage.update(sampler.sample());
    FullScreen::draw(usage.render(Screen::of_standard_output()) + "q quits");
  } while (terminal.pause(std::exchange(pause, interval)));
}

int top(const Arguments& arguments) {
  const Millis interval =
      std::clamp<Millis>(arguments.duration("--interval", kInterval), 50, INT32_MAX);
  std::optional<Subject> subject;
  if (!arguments.operands().empty()) subject = require_subject(arguments.operand(0));
  if (subject) subject->require_live();
  const Sampler sampler(subject);
  if (isatty(STDOUT_FILENO) != 0 && !arguments.has("--json") && !arguments.has("--once")) {
    show_live(sampler, interval);
    return 0;
  }
  Usage usage;
  usage.update(sampler.sample());
  poll(nullptr, 0, static_cast<int>(arguments.has("--interval") ? interval : kFirstInterval));
  usage.update(sampler.sample());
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
