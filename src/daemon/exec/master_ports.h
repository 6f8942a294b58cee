// MASTER_PORT: where the ranks of a PyTorch job meet, on rank 0's host.
#pragma once

#include <map>

#include "common/base/ids.h"

namespace convene::exec {

// JAX's coordinator listens on port 61440 + N / 4096 % 4096, for Open MPI's job number N. This
// gives each MASTER_PORT such a number. Linux hands out odd ports first.
constexpr std::uint32_t jax_job_number(std::uint16_t master_port) {
  return master_port / 2 % 4096 * 4096;
}

class MasterPorts {
 public:
  // A free port that no other job here has been given. Asking again gives the same one.
  std::uint16_t reserve(JobNumber job);
  void release(JobNumber job) { ports_.erase(job); }

 private:
  std::map<JobNumber, std::uint16_t> ports_;
};

}  // namespace convene::exec
