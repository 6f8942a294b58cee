#include <fcntl.h>

#include <set>

#include "client/display/console.h"
#include "client/traffic/quantities.h"
#include "client/traffic/ranks/roles.h"
#include "client/traffic/ranks/team.h"
#include "client/traffic/report/report.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::traffic {
namespace {

constexpr std::size_t kMostProblemsShown = 20;

class Bench {
 public:
  Bench(Client& client, const Plan& plan) : plan_(plan), team_(client, plan) {}

  int run() {
    team_.lead(std::ranges::max(plan_.sweep.sizes), [this] { sweep(); });
    if (!totals_.overall().empty()) results_.steps.push_back(totals_.result(workload_, false));
    results_.paths.assign(paths_.begin(), paths_.end());
    const Roster& roster = team_.roster();
    for (const auto& [ends, error] : errors_) {
      if (roster.is_lost(ends.to)) continue;
      results_.problems.push_back(
          fmt::format("from {} to {}: {}", roster.name(ends.from), roster.name(ends.to), error));
    }
    return report();
  }

 private:
  // A dead pair would cost its time limit again at every step, so the sweep ends with this one.
  void sweep() {
    workload_ = plan_.sweep.workload;
    team_.live().show("connecting");
    perform(Task::connect, workload_, false);
    for (const std::uint32_t depth : plan_.sweep.depths) {
      for (const std::uint64_t size : plan_.sweep.sizes) {
        workload_.size = size;
        workload_.depth = depth;
        step();
        if (!errors_.empty()) return;
      }
    }
  }

  // The warm-up drains before the measurement starts, so no operation belongs to both.
  void step() {
    Workload warmup = workload_;
    warmup.duration = plan_.sweep.warmup;
    warmup.count = 0;
    if (warmup.duration > 0 && errors_.empty()) perform(Task::load, warmup, false);
    perform(Task::load, workload_, true);
    results_.steps.push_back(std::exchange(totals_, {}).result(workload_, true));
  }

  void perform(Task task, const Workload& workload, bool counts) {
    team_.perform({.task = task, .workload = workload}, [&](Follower from, const Report& report) {
      paths_.insert(report.paths.begin(), report.paths.end());
      for (const auto& [to, error] : report.problems) errors_.try_emplace({from, to}, error);
      if (!counts) return;
      for (const FlowTally& row : report.tallies) totals_.add(row);
      if (team_.live().is_due() && !totals_.overall().empty()) show_progress();
    });
  }

  void show_progress() {
    const Figures so_far = figures_of(totals_.overall());
    team_.live().show(fmt::format(
        "step {}/{}, size {}, {:.1f} s: {} MB/s, {} ops/s, p50 {} us, p99 {} us{}",
        results_.steps.size() + 1, plan_.sweep.sizes.size() * plan_.sweep.depths.size(),
        format_size(workload_.size), so_far.seconds, format_figure(so_far.mb_per_s),
        format_figure(so_far.ops_per_s), format_figure(so_far.p50_us), format_figure(so_far.p99_us),
        so_far.failed > 0 ? fmt::format(", {} failed", so_far.failed) : ""));
  }

  int report() {
    const std::vector<std::string>& problems = results_.problems;
    for (std::size_t i = 0; i < std::min(problems.size(), kMostProblemsShown); ++i) {
      say(printable(problems[i]));
    }
    const bool plotted = plan_.display.plot.empty() || write_plot();
    const Format format = plan_.display.format;
    const auto render = format == Format::json  ? bench_json
                        : format == Format::csv ? bench_csv
                                                : bench_text;
    return team_.conclude(render(results_, team_.roster(), plan_), problems.empty() && plotted);
  }

  bool write_plot() const {
    const std::string& path = plan_.display.plot;
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (file && write_all(file.get(), bench_svg(results_, team_.roster(), plan_))) return true;
    say(fmt::format("cannot write {}: {}", printable(path), describe_errno(errno)));
    return false;
  }

  const Plan& plan_;
  Team team_;
  Workload workload_;
  StepTotals totals_;
  BenchResults results_;
  std::set<std::string> paths_;
  std::map<Pair, std::string> errors_;
};

}  // namespace

Ending lead_bench(Client& client, const Plan& plan) {
  return {Bench(client, plan).run()};
}

}  // namespace convene::traffic
