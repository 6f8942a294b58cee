#include "client/cli/plan/task_resources.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/plan/slurm_gpus.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

// The scheduler's CPUs per task hold for as long as a rank is one of its tasks.
void apply_task_cpus(const HostChoice& choice, wire::JobSpec& job) {
  const std::uint32_t cpus = choice.cpus_per_task();
  wire::BindingPolicy& binding = job.binding;
  if (cpus == 0 || binding.cpus_per_rank > 0 || job.size() > total_slots(choice.common())) return;
  constexpr char kThreads[] = "OMP_NUM_THREADS";
  for (wire::Program& program : job.programs) {
    if (!job.environment.default_threads) break;
    if (getenv(kThreads) != nullptr || find_variable(program.env, kThreads)) continue;
    if (std::ranges::count(program.unset, kThreads) > 0) continue;
    program.env.push_back(fmt::format("{}={}", kThreads, cpus));
  }
  if (binding.needs_topology() || !binding.bind_to.empty()) return;
  binding.cpus_per_rank = cpus;
  binding.optional = true;
}

bool chooses_its_gpus(const wire::Program& program) {
  const auto is_list = [](std::string_view entry) {
    const std::string_view name = variable_name(entry);
    return name.ends_with("_VISIBLE_DEVICES") || name == "ZE_AFFINITY_MASK";
  };
  return std::ranges::any_of(program.env, is_list) || std::ranges::any_of(program.unset, is_list);
}

RankSet ranks_in(const HostList& component, const wire::TreeSpec& tree,
                 const Placement& placement) {
  RankSet ranks;
  for (const HostIndex host : placement.hosts()) {
    if (component.find(tree.hosts[host].name) != nullptr) ranks.add(placement.ranks_on(host));
  }
  return ranks;
}

void apply_task_gpus(const HostChoice& choice, wire::JobSpec& job) {
  const Allocation* slurm = choice.slurm();
  // Only srun follows these rules. An MPI launcher's ranks see all of the host's GPUs.
  if (slurm == nullptr || job.binding.uses_gpus() || job.environment.as_mpiexec) return;
  if (std::ranges::any_of(job.programs, chooses_its_gpus)) return;
  const std::vector<std::string> environment = current_environment();
  const bool is_whole = slurm->components.empty();
  for (std::size_t i = 0; i < std::max<std::size_t>(slurm->components.size(), 1); ++i) {
    auto rule = find_task_gpus(environment, is_whole ? "" : fmt::format("_HET_GROUP_{}", i));
    if (!rule) continue;
    rule->ranks = is_whole ? RankSet::span(0, job.size())
                           : ranks_in(slurm->components[i], choice.tree(), job.placement);
    job.binding.task_gpus.push_back(std::move(*rule));
  }
}

}  // namespace

void apply_task_resources(const HostChoice& choice, wire::JobSpec& job) {
  apply_task_cpus(choice, job);
  apply_task_gpus(choice, job);
}

}  // namespace convene
