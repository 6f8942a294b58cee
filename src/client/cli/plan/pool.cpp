#include "client/cli/plan/pool.h"

#include <algorithm>

#include "client/cli/plan/exclusions.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/host_list.h"

namespace convene {
namespace {

std::vector<std::string> choose_hosts(const wire::TreeState& pool, const HostList& wanted,
                                      const HostOptions& options) {
  Exclusions exclusions(options);
  std::vector<std::string> chosen;
  for (const wire::HostSummary& host : pool.hosts) {
    const bool is_usable = host.slots > 0 && host.state == wire::HostState::up;
    const bool is_wanted = wanted.empty() || wanted.find(host.name) != nullptr;
    if (!exclusions.covers(host.name) && is_usable && is_wanted) chosen.push_back(host.name);
  }
  exclusions.warn_of_unmatched();
  if (chosen.size() < std::max(options.host_count, 1U)) {
    fail("pool {} has {} that the job may use", pool.pool,
         chosen.empty() ? "no host" : "only " + counted(chosen.size(), "host"));
  }
  return chosen;
}

// What the slot counts of a list ask of each host; 0 if they are just the pool's own.
std::uint32_t listed_ranks_per_host(const wire::TreeState& pool, const HostList& wanted) {
  HostList members;
  for (const wire::HostSummary& host : pool.hosts) {
    if (host.slots > 0) members.add({.name = host.name, .slots = host.slots});
  }
  const std::vector<ListedHost> listed = wanted.hosts();
  bool are_the_pools = true;
  bool are_alike = true;
  for (const ListedHost& host : listed) {
    const ListedHost* member = members.find(host.name);
    if (member == nullptr) fail("{} is not in pool {}", host.name, pool.pool);
    are_the_pools &= !host.slots || host.slots == member->slots;
    are_alike &= host.slots == listed.front().slots;
  }
  if (!are_the_pools && !are_alike) fail("on a pool, a job takes the same count from each host");
  return are_the_pools ? 0 : *listed.front().slots;
}

// -N as a number of ranks to a host, which leaves the choice of hosts to the queue. False if
// the ranks are not counted, or would need more hosts.
bool spread_over(std::uint32_t host_count, wire::JobSpec& job) {
  if (std::ranges::count(job.programs, 0, &wire::Program::count) > 0) return false;
  const std::uint64_t ranks = wire::ranks_asked(job.programs);
  const auto each = static_cast<std::uint32_t>((ranks + host_count - 1) / host_count);
  if (job.ranks_per_host == 0) job.ranks_per_host = each;
  return each <= job.ranks_per_host;
}

}  // namespace

void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job) {
  for (const wire::Program& program : job.programs) {
    if (!program.hosts.empty()) fail("on a pool, all of a job's programs share one list of hosts");
  }
  const HostList wanted = read_listed_hosts(options);
  const std::uint32_t listed = listed_ranks_per_host(pool, wanted);
  job.ranks_per_host = options.ranks_per_host > 0 ? options.ranks_per_host : listed;
  job.round_robin = options.round_robin;
  const bool excludes = !options.excluded.empty() || options.excludes_this_host;
  if (wanted.empty() && !excludes && options.host_count == 0) return;
  std::vector<std::string> hosts = choose_hosts(pool, wanted, options);
  if (options.host_count > 0 && !spread_over(options.host_count, job)) {
    hosts.resize(options.host_count);
  }
  for (wire::Program& program : job.programs) program.hosts = hosts;
}

}  // namespace convene
