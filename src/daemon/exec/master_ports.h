// MASTER_PORT: where the ranks of a PyTorch job meet, on rank 0's host.
#pragma once

#include <map>
#include <memory>

#include "common/base/ids.h"

namespace convene::exec {

namespace torch {
class Store;
}

// JAX's coordinator listens on port 61440 + N / 4096 % 4096, for Open MPI's job number N. This
// gives each MASTER_PORT such a number. Linux hands out odd ports first.
constexpr std::uint32_t jax_job_number(std::uint16_t master_port) {
  return master_port / 2 % 4096 * 4096;
}

class MasterPorts {
 public:
  // A free port that no other job here has been given. Asking again gives the same one.
  std::uint16_t reserve(JobNumber job);
  // Keeps what listens on the job's port until that is released.
  void keep(JobNumber job, std::shared_ptr<torch::Store> store) { stores_[job] = std::move(store); }
  void release(JobNumber job) {
    ports_.erase(job);
    stores_.erase(job);
  }

 private:
  std::map<JobNumber, std::uint16_t> ports_;
  std::map<JobNumber, std::shared_ptr<torch::Store>> stores_;
};

}  // namespace convene::exec
