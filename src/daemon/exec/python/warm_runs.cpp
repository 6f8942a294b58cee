#include "daemon/exec/python/warm_runs.h"

#include <fmt/core.h>

#include <set>

#include "common/os/run_directory.h"
#include "common/wire/preimport_messages.h"
#include "daemon/exec/rank_start.h"

namespace convene::exec::python {

void WarmRuns::dismiss() {
  for (auto& [number, entry] : entries_) entry.run->has_ended = true;
}

WarmRuns::Entry& WarmRuns::entry_for(const wire::JobSpec& spec) {
  Entry& entry = entries_[spec.run];
  if (entry.run == nullptr) {
    entry.run = std::make_shared<WarmRun>(
        spec, fmt::format("{}/preimport-{}", services_.host.run_directory, spec.run));
  }
  return entry;
}

// A spawned job has programs of its own.
std::shared_ptr<WarmJob> WarmRuns::for_job(const wire::JobSpec& spec) {
  if (spec.preimport.empty() || spec.parent != 0) return nullptr;
  return std::make_shared<WarmJob>(entry_for(spec).run, spec.number, spec.attempt > 0);
}

void WarmRuns::report(WarmJob& job) {
  if (std::string reason = job.take_reason(); !reason.empty())
    services_.core().tell_root(wire::NotForked{job.run(), services_.host.index, std::move(reason)});
}

void WarmRuns::warm_up(const wire::JobSpec& spec) {
  const auto job = std::make_shared<core::Job>(spec, services_.core().context().shape);
  // Shipped files are unpacked only for a job that runs.
  if (job->local.empty() || spec.shipment.id != 0 || entries_.contains(spec.run)) return;
  Entry& entry = entry_for(spec);
  if (!spec.binding.needs_topology()) return start_on_spare(*job);
  wire::BindRequest request;
  request.policy = spec.binding;
  request.claim_path = cpu_claim_path_in(services_.host.run_directory, spec.run);
  request.env =
      users_environment(spec, spec.programs[spec.program_of(job->local.front())], services_.host);
  entry.binder = std::make_unique<Binder>(services_.loop, services_.children, std::move(request),
                                          job->local, [this, job, &entry](wire::BindResult result) {
                                            if (result.ranks.size() == job->ranks.size()) {
                                              for (std::size_t i = 0; i < result.ranks.size(); ++i)
                                                job->ranks[i].binding = std::move(result.ranks[i]);
                                              start_on_spare(*job);
                                            }
                                            entry.binder.reset();
                                          });
}

// The facts are a guess. If the import reads one that turns out wrong, it is done again.
void WarmRuns::start_on_spare(const core::Job& job) {
  const JobFacts facts{.id = wire::job_id(services_.host.tree_id, job.number()),
                       .local = job.local,
                       .node_count = job.spec.placement.hosts().size(),
                       .tree = services_.core().context().tree,
                       .warm = std::make_shared<WarmJob>(entry_for(job.spec).run, 0, false)};
  const auto recipe = std::make_shared<const RankRecipe>(job, services_.host, facts);
  std::set<std::uint32_t> programs;
  for (const Rank rank : job.local) {
    if (!programs.insert(job.spec.program_of(rank)).second) continue;
    ++warm_ups_;
    services_.children.submit(
        [this, recipe, rank, index = job.local.index_of(rank)](Starter& starter) -> io::Callback {
          recipe->start(starter, rank, index);
          return [this] { --warm_ups_; };
        });
  }
}

// The processes end with the last task that uses them.
void WarmRuns::cool_down(JobNumber run) {
  if (const auto entry = entries_.extract(run)) entry.mapped().run->has_ended = true;
}

}  // namespace convene::exec::python
