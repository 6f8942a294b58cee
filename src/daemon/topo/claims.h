#pragma once

#include "common/base/index_set.h"
#include "common/os/fd.h"

namespace convene::topo {

// The CPUs that this user's jobs on this host are bound to. Each job's claim is a file in its
// daemon's run directory. While one of these objects lives, other jobs wait to make theirs.
class Claims {
 public:
  Claims();
  CpuSet claimed() const;
  void add(const std::string& path, const CpuSet& cpus);

 private:
  Fd lock_;
};

}  // namespace convene::topo
