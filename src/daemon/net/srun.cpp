#include "common/base/log.h"
#include "common/hosts/slurm.h"
#include "daemon/net/remote_start.h"

namespace convene::net {

exec::Subprocess::Request srun_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap) {
  std::vector<std::string> names;
  for (std::size_t host = 1; host < tree.hosts.size(); ++host) {
    names.push_back(tree.hosts[host].name);
  }
  std::vector<std::string> argv = srun_command(names);
  for (std::string& word : join_command()) argv.push_back(std::move(word));
  // No parent-death signal: killing srun kills every daemon before it can clean up.
  return {.argv = std::move(argv),
          .env = srun_environment(),
          .input = bootstrap.to_line(),
          .parent_death_signal = 0,
          .echo_errors = log_level != LogLevel::error};
}

}  // namespace convene::net
