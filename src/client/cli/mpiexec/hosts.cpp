#include "client/cli/mpiexec/hosts.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/mpiexec/rules.h"
#include "client/cli/tree/discovery.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/allocation.h"
#include "common/hosts/host_names.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene::mpiexec {
namespace {

// The schedulers' own ways to start a process. Their allocation is found all the same.
constexpr std::string_view kOtherLaunchers = "slurm srun pbs pbsdsh pdsh lsf blaunch sge qrsh ll";

void read_default_hosts(const Arguments& whole, HostOptions& hosts) {
  if (!hosts.lists.empty() || !hosts.file.empty() || whole.has("--host")) return;
  if (whole.has("--default-host")) hosts.lists = {whole.text("--default-host")};
  // Open MPI installs one that has only comments.
  if (whole.has("--default-hostfile")) hosts.file.add_file(whole.text("--default-hostfile"), true);
}

// "--mca ras ^slurm" makes Open MPI act as if there were no allocation.
std::optional<Allocation> allocation_in_use(const Arguments& whole) try {
  std::optional<Allocation> allocation = find_allocation(current_environment());
  if (!allocation) return std::nullopt;
  const std::string& scheduler = allocation->scheduler;
  const std::string names = scheduler == "PBS"           ? "pbs tm"
                            : scheduler == "Grid Engine" ? "gridengine"
                                                         : lower_case(scheduler);
  const std::string ignored = whole.text("--ignored-schedulers", "^").substr(1);
  const auto is_ignored = [&](std::string_view name) { return is_listed(name, names); };
  return std::ranges::any_of(split(ignored, ','), is_ignored) ? std::nullopt : allocation;
} catch (const Error&) {
  return std::nullopt;  // the plan reports it, if the job needs the allocation
}

// For Open MPI and Intel MPI, a file of bare names only picks among an allocation's hosts.
void take_slots_from_allocation(const Arguments& whole, HostOptions& hosts) {
  const std::optional<Allocation> allocation = allocation_in_use(whole);
  if (!allocation || hosts.in_order || hosts.default_slots > 0) return;
  for (ListedHost host : std::exchange(hosts.file, {}).hosts()) {
    const ListedHost* allocated = allocation->hosts.find(host.name);
    if (!host.slots && allocated != nullptr) host.slots = allocated->slots;
    hosts.file.add(std::move(host));
  }
}

void require_this_host_alone(const HostOptions& hosts) {
  ThisHost this_host;
  for (const ListedHost& host : read_listed_hosts(hosts).hosts()) {
    if (this_host.is_called(host.name)) continue;
    fail("-launcher fork cannot start ranks on {}\nleave it out, or name only this host",
         host.name);
  }
}

void read_launcher(const Arguments& whole, HostOptions& hosts) {
  std::string launcher = whole.text("--launcher");
  if (!launcher.empty() && !is_listed(launcher, kOtherLaunchers)) {
    launcher = whole.choice("--launcher");
    hosts.launcher = wire::kSshLauncher.name;
  }
  if (launcher == "fork") require_this_host_alone(hosts);
  // Open MPI takes a choice of agents: "ssh : rsh".
  hosts.rsh = whole.text("--rsh", launcher == "rsh" ? "rsh" : "");
  hosts.rsh = hosts.rsh.substr(0, hosts.rsh.find(" : "));
  if (whole.has("--launcher-exec")) hosts.rsh = shell_quote(whole.text("--launcher-exec"));
  if (is_listed(base_name(hosts.rsh), kOtherLaunchers)) hosts.rsh.clear();
  if (whole.has("--rsh-args")) {
    hosts.rsh = (hosts.rsh.empty() ? "ssh" : hosts.rsh) + ' ' + whole.text("--rsh-args");
  }
  hosts.prefers_srun = !whole.has("--launcher-exec");
  if (launcher == "slurm" || launcher == "srun") hosts.launcher = wire::kSlurmLauncher.name;
  if (whole.has("--no-tree")) hosts.fanout = limits::kHosts;
}

void read_network(const Arguments& whole, HostOptions& hosts) {
  const auto add_interfaces = [&](const std::string& list, const std::string& prefix) {
    for (const std::string_view name : split(list, ',')) {
      if (!trim(name).empty()) hosts.interfaces.push_back(prefix + std::string(trim(name)));
    }
  };
  add_interfaces(whole.text("--iface", whole.text("--with-interfaces")), "");
  add_interfaces(whole.text("--without-interfaces"), "^");
  if (whole.has("--ports")) read_port_range(whole.text("--ports"), hosts);
}

}  // namespace

void read_hosts(const std::vector<Arguments>& sections, const Arguments& whole,
                const Dialect& dialect, RunOptions& options) {
  HostOptions& hosts = options.hosts;
  hosts.lists = whole.all("--hosts");
  assign_host_lists(sections, "--host", options);
  for (const char* flag : {"--hostfile", "--machinefile", "-f"}) {
    for (const std::string& path : whole.all(flag)) hosts.file.add_file(path);
  }
  read_default_hosts(whole, hosts);
  const bool names_hosts = !hosts.lists.empty() || !hosts.file.empty() || whole.has("--host");
  if (!names_hosts && whole.has("--ignored-schedulers") && !allocation_in_use(whole)) {
    hosts.file.add({.name = host_name()});
  }
  hosts.excludes_this_host = whole.has("--nolocal");
  hosts.oversubscribes = !whole.has("--nooversubscribe");
  hosts.wrap = dialect.is(kHydra) || whole.has("--hosts") || whole.has("-f") || whole.has("--ppn");
  hosts.in_order = dialect.is(kIntel) ? whole.has("--machinefile") : hosts.wrap;
  hosts.ranks_per_host =
      whole.number("--ppn", whole.number("--npernode", 0, 1, limits::kRanks), 1, limits::kRanks);
  if (!hosts.file.empty()) hosts.default_slots = whole.number("--default-slots");
  if (!hosts.file.empty() && (dialect.is(kOpenMpi) || dialect.is(kIntel))) {
    take_slots_from_allocation(whole, hosts);
  }
  read_launcher(whole, hosts);
  read_network(whole, hosts);
}

void count_cores_as_slots(const Arguments& whole, const Dialect& dialect, bool counts_threads,
                          RunOptions& options) {
  const HostOptions& hosts = options.hosts;
  const std::vector<wire::Program>& programs = options.job.programs;
  if (!dialect.is(kOpenMpi) && !dialect.is(kIntel)) return;
  if (hosts.in_order || hosts.ranks_per_host > 0 || hosts.default_slots > 0) return;
  if (options.job.binding.sets_rank_count() || !pool_of_environment("").empty()) return;
  // For Open MPI a name in --host is one slot.
  if (dialect.is(kOpenMpi) && (whole.has("--host") || !hosts.lists.empty())) return;
  const std::vector<ListedHost> listed = read_listed_hosts(hosts).hosts();
  const bool are_counted = std::ranges::all_of(listed, [](auto& host) { return !!host.slots; });
  if (listed.empty() ? dialect.is(kIntel) : are_counted) return;
  // An allocation has counts of its own, and Slurm's tells what each task gets.
  if (listed.empty() ? !!find_allocation(current_environment()) : !!getenv("SLURM_JOB_ID")) return;
  const bool lacks_count = std::ranges::count(programs, 0, &wire::Program::count) > 0;
  if (lacks_count || !hosts.oversubscribes || (listed.size() > 1 && !hosts.round_robin)) {
    options.job.binding.slot_part = counts_threads ? "hwthread" : "core";
  }
}

}  // namespace convene::mpiexec
