#pragma once

#include "common/wire/binding.h"

namespace convene {

// A host's cores with the ranks on them, then a line for each rank:
//
//   package 0  cores 0-3  [0][0][2][.]
//   rank 0: CPUs 0-1; memory of NUMA node 0
std::string draw_host(const wire::BindResult& binding, const RankSet& ranks, bool binds_memory);

}  // namespace convene
