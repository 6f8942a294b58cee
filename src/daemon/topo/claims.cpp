#include "daemon/topo/claims.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"

namespace convene::topo {

// Anyone can hold the lock, so a job goes on without it rather than wait long.
Claims::Claims() : lock_(open(run_directory_base().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  constexpr Millis kPatience = 2000;
  const Deadline deadline(kPatience);
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !deadline.passed()) {
    usleep(1000);
  }
}

CpuSet Claims::claimed() const {
  CpuSet cpus;
  for (const std::string& directory : list_run_directories()) {
    for (const std::string& name : list_directory(directory)) {
      if (!name.starts_with(kCpuClaimPrefix)) continue;
      const std::string text = read_file(directory + '/' + name, limits::kMiB).value_or("");
      cpus.add(CpuSet::parse(text).value_or(CpuSet()));
    }
  }
  return cpus;
}

void Claims::add(const std::string& path, const CpuSet& cpus) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file) write_all(file.get(), cpus.to_string());
}

}  // namespace convene::topo
