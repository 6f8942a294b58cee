// Which GPUs srun would give each task of this job, read from the variables in which Slurm passes
// the job's options on to srun.
#pragma once

#include <optional>

#include "common/wire/binding.h"

namespace convene {

// Nothing if each task would see all the GPUs of its host. `suffix` is empty, or picks a component
// of a heterogeneous job. Throws if the variables make no sense.
std::optional<wire::TaskGpus> find_task_gpus(const std::vector<std::string>& environment,
                                             std::string_view suffix);

}  // namespace convene
