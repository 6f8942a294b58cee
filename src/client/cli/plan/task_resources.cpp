#include "client/cli/plan/task_resources.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {

// The scheduler's CPUs per task hold for as long as a rank is one of its tasks.
void apply_task_resources(const HostChoice& choice, wire::JobSpec& job) {
  const std::uint32_t cpus = choice.cpus_per_task();
  wire::BindingPolicy& binding = job.binding;
  if (cpus == 0 || binding.cpus_per_rank > 0 || job.size() > total_slots(choice.common())) return;
  constexpr char kThreads[] = "OMP_NUM_THREADS";
  for (wire::Program& program : job.programs) {
    if (getenv(kThreads) != nullptr || find_variable(program.env, kThreads)) continue;
    if (std::ranges::count(program.unset, kThreads) > 0) continue;
    program.env.push_back(fmt::format("{}={}", kThreads, cpus));
  }
  if (binding.needs_topology() || !binding.bind_to.empty()) return;
  binding.cpus_per_rank = cpus;
  binding.optional = true;
}

}  // namespace convene
