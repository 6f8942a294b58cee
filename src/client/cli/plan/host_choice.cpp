#include "client/cli/plan/host_choice.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/tree/working_directory.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene {
namespace {

// A scheduler's file may be gone, or on another host. That matters only if it is needed.
std::optional<Allocation> allocation_for(const HostOptions& options) try {
  return find_allocation(current_environment());
} catch (const Error&) {
  if (options.lists.empty() && options.file.empty()) throw;
  return std::nullopt;
}

// Daemons that start other daemons do not all run in this directory.
std::vector<std::string> remote_shell(std::string_view typed) {
  std::vector<std::string> words = split_words(typed);
  if (!words.empty() && words[0].find('/') != std::string::npos) words[0] = absolute_path(words[0]);
  return words;
}

bool is_own_user(std::string_view user) {
  const std::vector<std::string> environment = current_environment();
  return user == find_variable(environment, "USER") ||
         user == find_variable(environment, "LOGNAME");
}

}  // namespace

HostChoice::HostChoice(const HostOptions& options, const std::vector<wire::Program>& programs)
    : options_(options), allocation_(allocation_for(options)), exclusions_(options) {
  std::vector<std::vector<ListedHost>> groups;
  bool needs_common = programs.empty();
  for (const wire::Program& program : programs) {
    groups.emplace_back();
    needs_common |= program.hosts.empty();
    if (!program.hosts.empty()) groups.back() = narrow(hosts_of(read_host_lists(program.hosts)));
  }
  groups.emplace_back();
  if (needs_common) groups.back() = narrow(list_common_hosts());
  std::vector<ListedHost> spares;
  if (needs_common) spares = split_off_spares(groups.back());
  groups.push_back(spares);

  tree_.hosts.push_back({.name = this_host_.name()});
  tree_.rsh = remote_shell(options.rsh);
  tree_.dead_after = options.dead_after;
  tree_.patience = options.patience;
  tree_.interfaces = options.interfaces;
  tree_.first_port = options.first_port;
  tree_.last_port = options.last_port;
  if (options.fanout > 0) tree_.fanout = options.fanout;
  choose_launcher(groups);
  groups.pop_back();
  for (const auto& group : groups) own_.push_back(enrol(group));
  common_ = std::move(own_.back());
  own_.pop_back();
  // A host that has come up before, under another of its names, is no spare.
  std::erase_if(spares, [&](const ListedHost& host) {
    return is_local(host) ? tree_.hosts[kRootHost].slots > 0
                          : indices_.contains(lower_case(host.name));
  });
  for (const Capacity& spare : enrol(spares)) tree_.hosts[spare.host].spare = true;
}

std::uint32_t HostChoice::cpus_per_task() const {
  return allocation_ && options_.ranks_per_host == 0 &&
                 wire::launcher_traits(tree_.launcher).is_job_step
             ? allocation_->cpus_per_task
             : 0;
}

std::vector<ListedHost> HostChoice::hosts_of(const HostList& list) const {
  return options_.in_order ? list.turns() : list.hosts();
}

std::vector<ListedHost> HostChoice::list_common_hosts() const {
  const HostList listed = read_listed_hosts(options_);
  if (!listed.empty()) return hosts_of(listed);
  if (allocation_) return allocation_->hosts.hosts();
  return {{.name = this_host_.name()}};
}

std::vector<ListedHost> HostChoice::narrow(std::vector<ListedHost> hosts) {
  std::erase_if(hosts, [&](const ListedHost& host) { return exclusions_.covers(host.name); });
  if (hosts.empty())
    fail("{} leaves no host", options_.excludes_this_host ? "-nolocal" : "--exclude");
  std::erase_if(hosts, [](const ListedHost& host) { return host.slots == 0U; });
  if (hosts.empty()) fail("none of the hosts has a slot");
  return hosts;
}

// Leaves the hosts that are to run ranks.
std::vector<ListedHost> HostChoice::split_off_spares(std::vector<ListedHost>& hosts) const {
  const std::size_t asked = options_.host_count;
  const std::size_t spares = options_.spare_count;
  const char* are = hosts.size() == 1 ? "is" : "are";
  if (asked > hosts.size()) {
    fail("-N asks for {} hosts, but there {} only {}\nname hosts with --hosts or --hostfile", asked,
         are, hosts.size());
  }
  if (std::max<std::size_t>(asked, 1) + spares > hosts.size()) {
    fail("--spares {} needs at least {} hosts, but there {} only {}", spares,
         std::max<std::size_t>(asked, 1) + spares, are, hosts.size());
  }
  const auto end =
      hosts.begin() + static_cast<std::ptrdiff_t>(asked > 0 ? asked : hosts.size() - spares);
  std::vector<ListedHost> rest(options_.has_spares ? end : hosts.end(), hosts.end());
  hosts.erase(end, hosts.end());
  return rest;
}

void HostChoice::choose_launcher(const std::vector<std::vector<ListedHost>>& groups) {
  const bool in_slurm = allocation_ && allocation_->is_slurm();
  std::string outsider;
  for (const auto& group : groups) {
    for (const ListedHost& host : group) {
      if (in_slurm && !allocation_->hosts.find(host.name)) outsider = host.name;
    }
  }
  tree_.launcher = options_.launcher;
  if (tree_.launcher == "auto") {
    const bool wants_ssh = !tree_.rsh.empty() && !options_.prefers_srun;
    tree_.launcher = in_slurm && outsider.empty() && !wants_ssh ? wire::kSlurmLauncher.name
                                                                : wire::kSshLauncher.name;
  }
  if (!wire::launcher_traits(tree_.launcher).is_job_step) return;
  if (!in_slurm) fail("--launcher slurm needs an allocation: run this inside salloc or sbatch");
  if (!outsider.empty()) fail("{} is not in the Slurm allocation", outsider);
}

std::vector<Capacity> HostChoice::enrol(const std::vector<ListedHost>& hosts) {
  std::vector<Capacity> capacities;
  std::unordered_map<HostIndex, std::size_t> positions;
  for (const ListedHost& host : hosts) {
    Capacity capacity{index_of(host), host.slots, host.max_slots};
    if (!capacity.slots && options_.default_slots > 0) capacity.slots = options_.default_slots;
    if (options_.ranks_per_host > 0) {
      capacity.slots = std::min(options_.ranks_per_host, host.max_slots.value_or(UINT32_MAX));
    }
    wire::Host& member = tree_.hosts[capacity.host];
    member.slot_per_cpu = !capacity.slots && member.slots == 0;
    member.slots += capacity.slots.value_or(1);
    // A host may have come up before, under another of its names.
    const auto [position, is_new] = positions.try_emplace(capacity.host, capacities.size());
    if (is_new || options_.in_order) {
      capacities.push_back(capacity);
    } else if (options_.ranks_per_host == 0) {
      Capacity& twin = capacities[position->second];
      twin = {twin.host, twin.slots.value_or(1) + capacity.slots.value_or(1), std::nullopt};
    }
  }
  return capacities;
}

HostIndex HostChoice::index_of(const ListedHost& host) {
  if (is_local(host)) {
    if (tree_.hosts[kRootHost].slots == 0) tree_.hosts[kRootHost].name = host.name;
    return kRootHost;
  }
  const auto next = static_cast<HostIndex>(tree_.hosts.size());
  // srun knows a host only by Slurm's name for it.
  const std::string& name = wire::launcher_traits(tree_.launcher).is_job_step
                                ? allocation_->hosts.find(host.name)->name
                                : host.name;
  const auto [place, is_new] = indices_.try_emplace(lower_case(name), next);
  if (is_new) tree_.hosts.push_back({.name = name, .user = host.user});
  return place->second;
}

// Under Slurm even this host's ranks get a daemon from srun. Only inside the step do they have the
// job's CPUs and GPUs, and get its signals.
bool HostChoice::is_local(const ListedHost& host) {
  if (wire::launcher_traits(tree_.launcher).has_copy_on_each_host)
    return host.name == this_host_.name();
  return !wire::launcher_traits(tree_.launcher).is_job_step && this_host_.is_called(host.name) &&
         (host.user.empty() || is_own_user(host.user));
}

}  // namespace convene
