// From RunOptions to a launcher: all that is settled before the job is submitted.
#include "client/cli/launch/run_job.h"

#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/job_log.h"
#include "client/cli/launch/launcher.h"
#include "client/cli/launch/report.h"
#include "client/cli/launch/surroundings.h"
#include "client/cli/plan/dry_run.h"
#include "client/cli/plan/hardware.h"
#include "client/cli/plan/pool.h"
#include "client/cli/tree/discovery.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

void check_combination(const RunOptions& options) {
  if (options.json && !options.dry_run) {
    fail("--json goes with --dry-run; `convene run --report FILE` describes a real run");
  }
  const bool on_pool = !options.pool.empty();
  if (options.detach && !on_pool) {
    fail("--detach needs a pool\nstart one with `convene up`, and add --pool default");
  }
  if (options.dry_run && on_pool)
    fail("--dry-run cannot tell which of a pool's slots will be free");
  if (options.job.binding.sets_rank_count() && (on_pool || !options.array.empty())) {
    fail("a job that queues for slots needs a number of ranks: use -n with --gpus-per-rank");
  }
}

void settle_streams(RunOptions& options) {
  const bool is_watched = options.array.empty() && !options.detach;
  if (!is_watched || standard_input_is_null()) options.job.input = wire::InputMode::none;
  if (options.label) options.output.label = options.tag_output ? kOpenMpiLabel : kRankLabel;
  options.job.terminal =
      !options.output.stores_standard_output() && !options.detach && isatty(STDOUT_FILENO) != 0;
}

void check_reader(const wire::JobSpec& job) {
  if (std::ranges::count(job.programs, 0, &wire::Program::count) > 0) return;
  const std::uint64_t ranks = wire::ranks_asked(job.programs);
  if (job.input_rank < ranks) return;
  fail("--stdin names rank {}, but the job has only {}", job.input_rank, counted(ranks, "rank"));
}

Tree join_pool(RunOptions& options) {
  const FoundTree pool = require_pool(options.pool);
  aim_at_pool(pool.state, options.hosts, options.job);
  Tree tree{.control = pool.control, .is_up = true};
  for (const wire::HostSummary& host : pool.state.hosts) tree.host_names.push_back(host.name);
  return tree;
}

Tree start_tree(RunOptions& options, Timing& timing) {
  wire::JobSpec& job = options.job;
  job.round_robin = options.hosts.round_robin;
  const bool is_array = !options.array.empty();
  if (is_array && std::ranges::any_of(job.programs, [](auto& one) { return !one.hosts.empty(); })) {
    fail("in an array, all of a job's programs share one list of hosts");
  }
  wire::TreeSpec spec = is_array ? plan_tree(options.hosts) : plan_job(options.hosts, job);
  if (options.leader) {
    job.programs.emplace_back(options.leader->program).count = 1;
    job.placement.append(kRootHost, 1);
  }
  timing.mark("choosing the hosts");
  Tree tree = Tree::start(std::move(spec));
  if (!job.binding.sets_rank_count() && !options.report_bindings) return tree;
  tree.control->await_tree();
  tree.is_up = true;
  place_on_hardware(*tree.control, *tree.own, options.hosts, job);
  if (options.report_bindings) write_error(draw_placement(*tree.control, *tree.own, job));
  return tree;
}

}  // namespace

int run_job(RunOptions options) {
  Timing timing;
  if (options.timeout == 0) options.timeout = kForever;
  if (options.pool.empty() && !options.leader) options.pool = pool_of_environment("");
  check_combination(options);
  for (wire::Program& program : options.job.programs) {
    if (!options.array.empty() && program.count == 0) program.count = 1;
  }
  if (options.dry_run) return dry_run(options.hosts, options.job, options.json);

  if (options.detach) {
    closefrom(STDERR_FILENO + 1);  // or whoever waits for the end of one would wait for the job
    JobLog::check_writable();
  }
  describe_surroundings(options.job);
  settle_streams(options);
  JobOutput output(options.output);
  std::optional<Report> report;
  if (!options.report_path.empty()) report.emplace(options.report_path, !options.array.empty());
  options.job.report_ranks = report.has_value();

  Tree tree = options.pool.empty() ? start_tree(options, timing) : join_pool(options);
  check_reader(options.job);
  return Launcher(options, std::move(tree), output, report ? &*report : nullptr, timing).run();
}

}  // namespace convene
