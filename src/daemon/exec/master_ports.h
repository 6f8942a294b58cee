// MASTER_PORT: where the ranks of a PyTorch job meet, on rank 0's host.
#pragma once

#include <map>
#include <memory>

#include "common/base/ids.h"

namespace convene::exec {

namespace torch {
class Store;
}

// A second port for the job, for JAX's coordinator. It lies where JAX would choose one, above those
// that Linux hands out, which are odd ones first.
constexpr std::uint16_t jax_port(std::uint16_t master_port) {
  return static_cast<std::uint16_t>(61440 + master_port / 2 % 4096);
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
