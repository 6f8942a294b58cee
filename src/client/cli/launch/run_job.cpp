// From RunOptions to a submitted run: all that is settled before the root takes it over.
#include "client/cli/launch/run_job.h"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "client/cli/launch/detach.h"
#include "client/cli/launch/launcher.h"
#include "client/cli/launch/rendezvous.h"
#include "client/cli/launch/ship_upload.h"
#include "client/cli/launch/surroundings.h"
#include "client/cli/plan/dry_run.h"
#include "client/cli/plan/hardware.h"
#include "client/cli/plan/pool.h"
#include "client/cli/tree/state_directory.h"
#include "client/display/console.h"
#include "common/base/listing.h"
#include "common/base/text.h"

namespace convene {
namespace {

void settle_streams(RunOptions& options) {
  const bool is_watched = options.array.empty() && !options.detach;
  if (!is_watched || standard_input_is_null()) options.job.input = wire::InputMode::none;
  options.output.umask = options.job.umask;
  options.job.terminal =
      !options.output.stores_standard_output() && !options.detach && isatty(STDOUT_FILENO) != 0;
}

void check_reader(const wire::JobSpec& job) {
  if (std::ranges::count(job.programs, 0, &wire::Program::count) > 0) return;
  const std::uint64_t ranks = wire::ranks_asked(job.programs);
  if (job.input_rank < ranks) return;
  fail("--stdin names rank {}, but the job has only {}", job.input_rank, counted(ranks, "rank"));
}

void settle_restarts(RunOptions& options) {
  const bool has_spares = options.hosts.spare_count > 0;
  const bool queues = !options.array.empty() || !options.pool.empty();
  const bool has_own_hosts = std::ranges::any_of(
      options.job.programs, [](const wire::Program& program) { return !program.hosts.empty(); });
  options.hosts.has_spares = options.max_restarts > 0 && !queues && !has_own_hosts;
  if (!has_spares && options.job.min_hosts == 0) return;
  const char* option = has_spares ? "--spares" : "--min-hosts";
  if (has_own_hosts) fail("{} needs one list of hosts for the whole job", option);
  if (has_spares && queues)
    fail("a job that queues needs no --spares: its restart takes any hosts that are free");
  if (options.max_restarts == 0 && !options.dry_run)
    say(fmt::format("{} has no effect without --max-restarts", option));
}

// A job of the pool that runs `convene run` itself holds slots while it waits, so if its own job
// queued for more, a full pool would wait for ever. That job gets the slots of its parent instead.
std::optional<Tree> find_pool_to_join(RunOptions& options) {
  const bool is_by_default = options.pool.empty();
  if (is_by_default && !options.leader && !options.rendezvous)
    options.pool = pool_of_environment("");
  if (options.pool.empty()) return std::nullopt;
  const char* parent_id = is_by_default && !options.detach ? getenv("CONVENE_JOB") : nullptr;
  Tree pool{require_pool(options.pool, parent_id != nullptr ? parent_id : "")};
  for (const wire::JobSummary& job : pool.state.jobs) {
    if (parent_id == nullptr || job.id != parent_id) continue;
    confine_to_job(pool.state, job, options.hosts);
    unsetenv("CONVENE_POOL");
    options.pool.clear();
    return std::nullopt;
  }
  aim_at_pool(pool.state, options.hosts, options.job);
  return pool;
}

Tree start_tree(RunOptions& options, Timing& timing, Rendezvous* copies) {
  wire::JobSpec& job = options.job;
  const bool is_array = !options.array.empty();
  wire::TreeSpec spec = is_array ? plan_array(options.hosts, job) : plan_job(options.hosts, job);
  if (options.leader) {
    job.programs.emplace_back(options.leader->program).count = 1;
    job.placement.append(kRootHost, 1);
  }
  if (!job.placement.empty() && job.min_hosts > job.placement.hosts().size()) {
    fail("--min-hosts is {}, but the job has only {}", job.min_hosts,
         counted(job.placement.hosts().size(), "host"));
  }
  timing.mark("choosing the hosts");
  Tree tree = Tree::start(std::move(spec), options.detach);
  if (copies != nullptr) copies->connect(tree);
  if (is_array || (!job.binding.sets_rank_count() && !options.report_bindings)) return tree;
  tree.state = tree.control->await_tree();
  place_on_hardware(*tree.control, *tree.own, options.hosts, job);
  if (options.report_bindings) write_error(draw_placement(*tree.control, *tree.own, job, false));
  return tree;
}

// Where the job would go if the pool were idle.
std::string draw_on_pool(Tree& pool, const wire::JobSpec& job, bool as_json) {
  const auto reply =
      pool.control->call<wire::Submitted>(wire::Submit{.spec = job, .only_place = true}, kForever)
          .value();
  if (!reply.error.empty()) throw Error(reply.error);
  wire::TreeSpec hosts;
  for (const wire::HostSummary& host : pool.state.hosts) hosts.hosts.push_back({host.name});
  return draw_placement(*pool.control, hosts, reply.placed, as_json);
}

std::optional<ShipList> list_shipped_files(RunOptions& options) {
  if (options.shipped.empty()) return std::nullopt;
  ShipList list(options.shipped);
  for (wire::Program& program : options.job.programs) list.aim_at_copies(program);
  if (!list.left_out().empty())
    say("--ship leaves out sockets, pipes and devices: " + name_some(list.left_out()));
  return list;
}

Instructions instructions_of(const RunOptions& options) {
  const wire::JobSpec& job = options.job;
  return {.output = options.output,
          .report_path = options.report_path,
          .state_directory = state_directory(),
          .is_array = !options.array.empty(),
          .keep_going = options.job.keep_going,
          .readers = job.input == wire::InputMode::all        ? RankSet::span(0, limits::kRanks)
                     : job.input == wire::InputMode::one_rank ? RankSet::only(job.input_rank)
                                                              : RankSet(),
          .meaning_of_abort = options.leader ? options.leader->meaning_of_abort : ""};
}

wire::Submit order_of(RunOptions options) {
  wire::Submit order{std::move(options.job), std::move(options.array),
                     std::max<Millis>(options.timeout, 0)};
  order.spec.max_restarts = options.max_restarts;
  order.spec.report_ranks = !options.report_path.empty();
  char path[PATH_MAX];
  if (realpath(options.output.directory.c_str(), path) != nullptr) order.output_directory = path;
  return order;
}

int launch_job(RunOptions options, Rendezvous* copies) {
  Timing timing;
  for (wire::Program& program : options.job.programs) {
    if (!options.array.empty() && program.count == 0 && !options.job.binding.sets_rank_count())
      program.count = 1;
  }
  std::optional<Tree> pool = find_pool_to_join(options);
  settle_restarts(options);
  if (options.dry_run && !pool) return dry_run(options.hosts, options.job, options.json);
  describe_surroundings(options.job);
  if (copies != nullptr) leave_surroundings_to_hosts(options.job);
  if (options.dry_run) {
    print(draw_on_pool(*pool, options.job, options.json));
    return 0;
  }
  if (pool && options.report_bindings) write_error(draw_on_pool(*pool, options.job, false));

  settle_streams(options);
  Instructions instructions = instructions_of(options);
  std::optional<Follower> follower;
  if (options.detach) {
    prepare_for_recorder(instructions);
  } else {
    follower.emplace(instructions);
  }
  const std::optional<ShipList> shipped = list_shipped_files(options);
  Tree tree = pool ? std::move(*pool) : start_tree(options, timing, copies);
  check_reader(options.job);
  if (shipped) {
    options.job.shipment = upload_shipment(*shipped, *tree.control);
    timing.mark("packing the shipped files");
  }
  Timing* shown_timing = options.timing ? &timing : nullptr;
  const wire::Submit order = order_of(std::move(options));
  if (follower) return Launcher(order, std::move(tree), *follower, shown_timing).run();
  submit_detached(order, instructions, tree);
  return 0;
}

}  // namespace

int run_job(RunOptions options) {
  if (options.json && !options.dry_run) {
    fail("--json goes with --dry-run; `convene run --report FILE` describes a real run");
  }
  if (!options.rendezvous) return launch_job(std::move(options), nullptr);
  // A wrong path should show now, and not when the last copy has come.
  if (options.rendezvous->index == 0U) ShipList{options.shipped};
  return Rendezvous::run(*options.rendezvous, options, launch_job);
}

}  // namespace convene
