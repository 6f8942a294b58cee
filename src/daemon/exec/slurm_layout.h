// A job's layout, written as srun writes it in its tasks' variables.
#pragma once

#include <string>
#include <string_view>

#include "common/base/placement.h"

namespace convene::exec {

// By node rank.
std::vector<std::uint32_t> ranks_per_node(const Placement& placement);
// Whether each host's ranks are consecutive.
bool is_in_blocks(const Placement& placement);

// 4, 4, 1 is "4(x2),1".
std::string slurm_counts(const std::vector<std::uint32_t>& counts);
// n08, n09, n10, n12, gpu is "n[08-10,12],gpu". The order is kept.
std::string slurm_host_list(const std::vector<std::string_view>& names);

}  // namespace convene::exec
