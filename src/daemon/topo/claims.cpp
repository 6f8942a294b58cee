#include "daemon/topo/claims.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"

namespace convene::topo {
namespace {

struct ClaimFile {
  wire::Claim claim;
  bool cpus_are_real = true;
  void fields(wire::Fields& f) { f("claim", claim)("cpus_are_real", cpus_are_real); }
};

// One that has gone meanwhile, or that another version wrote, claims nothing.
ClaimFile read_claim(const std::string& path) try {
  return wire::decode<ClaimFile>(Bytes(read_file(path, limits::kMiB).value_or("")));
} catch (const Error&) {
  return {};
}

}  // namespace

// Anyone can hold the lock, so a job goes on without it rather than wait long.
Claims::Claims(bool cpus_are_real)
    : lock_(open(run_directory_base().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      cpus_are_real_(cpus_are_real) {
  constexpr Millis kPatience = 2000;
  const Deadline deadline(kPatience);
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !deadline.passed()) {
    usleep(1000);
  }
}

wire::Claim Claims::claimed() const {
  wire::Claim all;
  for (const std::string& directory : list_run_directories()) {
    for (const std::string& name : list_directory(directory)) {
      if (!name.starts_with(kCpuClaimPrefix)) continue;
      const ClaimFile file = read_claim(directory + '/' + name);
      all.add(file.cpus_are_real == cpus_are_real_ ? file.claim
                                                   : wire::Claim{.gpus = file.claim.gpus});
    }
  }
  return all;
}

void Claims::add(const std::string& path, const wire::Claim& claim) const {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file) write_all(file.get(), wire::encode(ClaimFile{claim, cpus_are_real_}));
}

}  // namespace convene::topo
