#include "daemon/front/pmix/namespaces.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene::pmix {
namespace {

struct Binding {
  std::string cpus;
  std::string locality;
};
using Bindings = std::map<Rank, Binding>;

// Of the local ranks; none if the job is not bound.
Bindings fetch_bindings(DaemonLink& link) {
  Bindings bindings;
  const auto fetch = [&](Rank rank, const char* name, std::string Binding::*field) {
    link.request(rank, wire::Attribute{rank, name}, [&, rank, field](const wire::Reply& reply, Fd) {
      if (!reply.value.empty()) bindings[rank].*field = reply.value.view();
    });
  };
  fetch(link.any_rank(), "locality", &Binding::locality);
  link.await_replies();
  if (bindings.empty()) return bindings;
  for (const Rank rank : link.identity().local_ranks) {
    fetch(rank, "locality", &Binding::locality);
    fetch(rank, "cpus", &Binding::cpus);
  }
  link.await_replies();
  return bindings;
}

// libpmix finds "this node" by comparing names, so it must go by the name that its ranks see, and
// no other may.
std::vector<std::string> node_names(const wire::JobMap& map, HostIndex this_host) {
  const std::string own_name = host_name();
  const std::vector<HostIndex> hosts = map.placement.nodes();
  std::vector<std::string> names = map.node_names;
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    if (hosts[node] == this_host) {
      names.at(node) = own_name;
    } else if (names.at(node) == own_name) {
      names[node] += fmt::format("-{}", node);
    }
  }
  return names;
}

void add_regex(InfoList& info, const char* key, pmix_status_t (*generate)(const char*, char**),
               const std::string& list) {
  char* regex = nullptr;
  check(generate(list.c_str(), &regex), "encode the job's map");
  const std::unique_ptr<char, void (*)(void*)> owner(regex, free);
  info.add(key, regex, PMIX_REGEX);
}

// From these two libpmix works out each rank's host name and each node's ranks.
void describe_placement(const wire::JobMap& map, const std::vector<std::string>& names,
                        InfoList& info) {
  std::vector<std::string> ranks_by_node;
  for (const HostIndex host : map.placement.nodes()) {
    ranks_by_node.push_back(map.placement.ranks_on(host).to_list());
  }
  add_regex(info, PMIX_NODE_MAP, PMIx_generate_regex, join(names, ","));
  add_regex(info, PMIX_PROC_MAP, PMIx_generate_ppn, join(ranks_by_node, ";"));
}

void describe_programs(const wire::JobMap& map, InfoList& info) {
  Rank leader = 0;
  for (std::uint32_t number = 0; number < map.program_sizes.size(); ++number) {
    InfoList program;
    program.add(PMIX_APPNUM, number).add(PMIX_APP_SIZE, map.program_sizes[number]);
    program.add_rank(PMIX_APPLDR, leader);
    info.add(PMIX_APP_INFO_ARRAY, program);
    leader += map.program_sizes[number];
  }
}

void describe_ranks(const wire::JobMap& map, const Bindings& bindings, InfoList& info) {
  const Placement by_node = map.placement.by_node_rank();
  std::vector<std::uint16_t> ranks_so_far(map.node_names.size());
  Rank rank = 0;
  for (std::uint32_t program = 0; program < map.program_sizes.size(); ++program) {
    for (Rank in_program = 0; in_program < map.program_sizes[program]; ++in_program, ++rank) {
      const std::uint32_t node = by_node.host_of(rank);
      const std::uint16_t local_rank = ranks_so_far[node]++;
      InfoList proc;
      proc.add_rank(PMIX_RANK, rank).add(PMIX_APPNUM, program).add_rank(PMIX_APP_RANK, in_program);
      proc.add(PMIX_NODEID, node).add(PMIX_LOCAL_RANK, local_rank).add(PMIX_NODE_RANK, local_rank);
      if (const auto bound = bindings.find(rank); bound != bindings.end()) {
        proc.add(PMIX_LOCALITY_STRING, bound->second.locality);
        proc.add(PMIX_CPUSET, "hwloc:" + bound->second.cpus);
      }
      info.add(PMIX_PROC_INFO_ARRAY, proc);
    }
  }
}

constexpr char kTransportKeyVariable[] = "OMPI_MCA_orte_precondition_transports";

// On Omni-Path, ranks hear only those with the same key, and Open MPI 5 asks its launcher for one.
// A job's name is random, and known on every host. A spawned job, or the user, brings a key along.
std::string transport_key(const std::string& job_name) {
  if (const char* given = getenv(kTransportKeyVariable)) return given;
  const std::hash<std::string> hash;
  return fmt::format("{:016x}-{:016x}", hash(job_name), hash(job_name + " again"));
}

void register_job(const std::string& name, std::uint32_t local_ranks, InfoList& info) {
  const std::span<pmix_info_t> array = info.array();
  check(PMIx_server_register_nspace(make_proc(name, 0).nspace, static_cast<int>(local_ranks),
                                    array.data(), array.size(), nullptr, nullptr),
        "register job " + name);
}

}  // namespace

std::string Namespaces::name_of(JobNumber job) const {
  return wire::job_name(wire::job_id(link_.identity().tree, job));
}

JobNumber Namespaces::job_of(std::string_view name) const {
  return wire::job_number(name_of(1), name);
}

std::string Namespaces::transport_key_for_children() const {
  return fmt::format("{}={}", kTransportKeyVariable, transport_key(name_of(link_.identity().job)));
}

void Namespaces::describe_job(const wire::JobMap& map, InfoList& info) const {
  info.add(PMIX_JOBID, wire::job_id(link_.identity().tree, map.job));
  info.add(PMIX_JOB_SIZE, map.placement.size());
  info.add(PMIX_UNIV_SIZE, map.universe_size).add(PMIX_MAX_PROCS, map.universe_size);
  info.add(PMIX_JOB_NUM_APPS, static_cast<std::uint32_t>(map.program_sizes.size()));
  if (map.parent != 0) {
    const pmix_proc_t parent = make_proc(name_of(map.parent), map.parent_rank);
    info.add_flag(PMIX_SPAWNED).add(PMIX_PARENT_ID, &parent, PMIX_PROC);
  }
}

void Namespaces::register_own(const std::string& directory) {
  const wire::IdentReply& self = link_.identity();
  wire::JobMap& map = maps_[self.job];
  link_.request(link_.any_rank(), wire::DescribeJob{}, [&](const wire::Reply& reply, Fd) {
    if (reply.failed()) fail("the daemon cannot describe the job: {}", reply.message);
    map = wire::decode<wire::JobMap>(reply.value);
  });
  const Bindings bindings = fetch_bindings(link_);

  InfoList info;
  describe_job(map, info);
  // Open MPI 4 removes what it is given, so it gets a directory of its own.
  const std::string session = directory + "/session";
  mkdir(session.c_str(), S_IRWXU);
  info.add(PMIX_TMPDIR, session).add(PMIX_NSDIR, session).add_flag(PMIX_TDIR_RMCLEAN);
  info.add(PMIX_CREDENTIAL, transport_key(name_of(self.job)));
  describe_placement(map, node_names(map, self.host), info);
  describe_programs(map, info);
  describe_ranks(map, bindings, info);
  register_job(name_of(self.job), self.local_ranks.size(), info);

  for (const Rank rank : self.local_ranks) {
    const pmix_proc_t proc = make_proc(name_of(self.job), rank);
    check(PMIx_server_register_client(&proc, geteuid(), getegid(), nullptr, nullptr, nullptr),
          "register a rank");
  }
}

// Without its placement: libpmix shows that to a parent but not to the children it spawned, and two
// ranks must agree on whether they share a host.
void Namespaces::register_other(wire::JobMap map) {
  if (maps_.contains(map.job)) return;
  InfoList info;
  describe_job(map, info);
  register_job(name_of(map.job), 0, info);
  const JobNumber job = map.job;
  maps_.emplace(job, std::move(map));
}

void Namespaces::require(std::vector<JobNumber> jobs, Then then) {
  std::erase_if(jobs, [this](JobNumber job) { return maps_.contains(job); });
  if (jobs.empty()) return then(PMIX_SUCCESS);
  if (jobs.front() == 0) return then(PMIX_ERR_NOT_FOUND);
  link_.request(link_.any_rank(), wire::DescribeJob{jobs.front()},
                [this, jobs, then](const wire::Reply& reply, Fd) {
                  if (reply.failed()) return then(to_pmix(reply.status));
                  register_other(wire::decode<wire::JobMap>(reply.value));
                  require(jobs, then);
                });
}

}  // namespace convene::pmix
