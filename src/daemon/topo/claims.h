#pragma once

#include "common/os/fd.h"
#include "common/wire/binding.h"

namespace convene::topo {

// The CPUs and GPUs that this user's jobs have on this host, so that separate runs prefer different
// ones. Each job's claim is a file in its daemon's run directory. While one of these objects lives,
// other jobs wait to make theirs.
class Claims {
 public:
  // The CPUs of a made-up topology matter only to jobs that have one too.
  explicit Claims(bool cpus_are_real);
  wire::Claim claimed() const;
  void add(const std::string& path, const wire::Claim& claim) const;

 private:
  Fd lock_;
  bool cpus_are_real_;
};

}  // namespace convene::topo
