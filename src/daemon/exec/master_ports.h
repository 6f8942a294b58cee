// MASTER_PORT: where the ranks of a PyTorch job meet, on rank 0's host.
#pragma once

#include <map>

#include "common/base/ids.h"

namespace convene::exec {

class MasterPorts {
 public:
  // A free port that no other job here has been given. Asking again gives the same one.
  std::uint16_t reserve(JobNumber job);
  void release(JobNumber job) { ports_.erase(job); }

 private:
  std::map<JobNumber, std::uint16_t> ports_;
};

}  // namespace convene::exec
