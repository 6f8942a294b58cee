#include "client/cli/mpiexec/parameters.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

// Gives false for a parameter that the ranks' own library reads.
bool apply_launcher_parameter(std::string_view name, const std::string& value, HostOptions& hosts,
                              std::string& ssh_arguments) {
  constexpr std::string_view kLauncherFrameworks[] = {
      "plm", "ras", "rmaps", "oob", "routed", "odls", "iof", "ess", "orte", "prte", "errmgr"};
  if (name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent") {
    hosts.rsh = value.substr(0, value.find(" : "));
  } else if (name == "plm_rsh_args" || name == "plm_ssh_args") {
    ssh_arguments = value;
  } else if (name == "plm_rsh_no_tree_spawn" || name == "plm_ssh_no_tree_spawn") {
    if (value != "0" && value != "false") hosts.fanout = limits::kHosts;
  } else if (name == "plm" && (value == "rsh" || value == "ssh" || value == "slurm")) {
    hosts.launcher = value == "slurm" ? "slurm" : "ssh";
  } else if (name == "rmaps_base_oversubscribe" || name == "orte_base_help_aggregate" ||
             (name == "hwloc_base_binding_policy" && value == "none")) {
    return false;
  } else if (name.starts_with("hwloc_base_") ||
             std::ranges::count(kLauncherFrameworks, name.substr(0, name.find('_'))) > 0) {
    fail("--mca {} is not supported\nit tunes Open MPI's own launcher, not the ranks",
         excerpt(name));
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> read_parameters(const Arguments& whole, HostOptions& hosts) {
  std::vector<std::string> variables;
  std::string ssh_arguments;
  for (const std::string& entry : whole.all("--mca")) {
    const std::string_view name = variable_name(entry);
    if (!apply_launcher_parameter(name, entry.substr(name.size() + 1), hosts, ssh_arguments)) {
      variables.push_back("OMPI_MCA_" + entry);
    }
  }
  if (!ssh_arguments.empty()) {
    hosts.rsh = (hosts.rsh.empty() ? "ssh" : hosts.rsh) + ' ' + ssh_arguments;
  }
  for (const std::string& entry : whole.all("--pmixmca")) variables.push_back("PMIX_MCA_" + entry);
  return variables;
}

}  // namespace convene::mpiexec
