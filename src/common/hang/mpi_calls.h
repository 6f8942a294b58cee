// Explains the MPI calls that --watch has recorded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/index_set.h"
#include "common/wire/mpi_calls.h"

namespace convene::hang {

struct CallFinding {
  RankSet ranks;  // to look at first; may be empty
  bool is_deadlock = false;
  std::vector<std::string> lines;  // sentences: the cause, and then what the ranks wait for
};

// `calls` are those of the ranks that stayed in one call for the whole look.
CallFinding explain_calls(const std::vector<wire::MpiCall>& calls, std::uint32_t job_size);

}  // namespace convene::hang
