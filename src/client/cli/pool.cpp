#include "client/cli/pool.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/text.h"
#include "common/hosts/host_list.h"
#include "common/os/system.h"

namespace convene {
namespace {

HostList read_hosts(const std::vector<std::string>& lists, const std::vector<std::string>& files) {
  HostList hosts;
  for (const std::string& list : lists) hosts.add_list(list);
  for (const std::string& path : files) hosts.add_file(path);
  return hosts;
}

std::vector<std::string> choose_hosts(const wire::TreeState& pool, const HostOptions& options) {
  const HostList wanted = read_hosts(options.lists, options.files);
  const HostList excluded = read_hosts(options.excluded, {});
  HostList members;
  std::vector<std::string> chosen;
  for (const wire::HostSummary& host : pool.hosts) {
    if (host.slots == 0) continue;
    members.add({.name = host.name});
    const bool is_wanted = wanted.empty() || wanted.find(host.name) != nullptr;
    if (is_wanted && excluded.find(host.name) == nullptr && host.state == wire::HostState::up) {
      chosen.push_back(host.name);
    }
  }
  for (const ListedHost& host : wanted.hosts()) {
    if (members.find(host.name) == nullptr) fail("{} is not in pool {}", host.name, pool.pool);
  }
  if (chosen.size() < std::max(options.host_count, 1U)) {
    fail("pool {} has {} that the job may use", pool.pool,
         chosen.empty() ? "no host" : "only " + counted(chosen.size(), "host"));
  }
  if (options.host_count > 0) chosen.resize(options.host_count);
  return chosen;
}

}  // namespace

std::string pool_of_environment(std::string_view otherwise) {
  const char* name = getenv("CONVENE_POOL");
  return std::string(name != nullptr && *name != '\0' ? name : otherwise);
}

FoundTree require_pool(const std::string& name) {
  Survey survey = survey_trees();
  std::vector<std::string> others;
  for (FoundTree& tree : survey.trees) {
    if (tree.state.pool == name) return std::move(tree);
    if (!tree.state.pool.empty()) others.push_back(printable(tree.state.pool));
  }
  if (!survey.silent.empty()) throw Error(describe_silence(survey.silent.front()));
  fail("there is no pool '{}' on {}\n{}", printable(name), host_name(),
       others.empty() ? "`convene up` starts one" : "these are up: " + join(others, ", "));
}

void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job) {
  for (const wire::Program& program : job.programs) {
    if (!program.hosts.empty()) fail("on a pool, all of a job's programs share one list of hosts");
  }
  job.ranks_per_host = options.ranks_per_host;
  job.round_robin = options.round_robin;
  if (options.lists.empty() && options.files.empty() && options.excluded.empty() &&
      options.host_count == 0) {
    return;
  }
  const std::vector<std::string> hosts = choose_hosts(pool, options);
  for (wire::Program& program : job.programs) program.hosts = hosts;
}

}  // namespace convene
