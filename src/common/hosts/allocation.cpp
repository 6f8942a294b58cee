#include "common/hosts/allocation.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/text.h"

namespace convene {
namespace {

using Environment = std::vector<std::string>;

// Calls `use` with the variable's value, if it has one, and names the variable in any error.
template <class Use>
bool with_variable(const Environment& environment, const std::string& name, Use use) {
  const std::string_view value = trim(find_variable(environment, name).value_or(""));
  if (value.empty()) return false;
  try {
    use(value);
  } catch (const Error& error) {
    fail("${}: {}", name, error.what());
  }
  return true;
}

// "4(x2),1" is 4, 4, 1.
std::vector<std::uint32_t> expand_counts(std::string_view text) {
  std::vector<std::uint32_t> counts;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t open = part.ends_with(')') ? part.find("(x") : std::string_view::npos;
    const std::uint32_t times =
        open == std::string_view::npos
            ? 1
            : parse_slot_count(part.substr(open + 2, part.size() - open - 3), part);
    if (counts.size() + times > limits::kHosts) fail("more than {} hosts", limits::kHosts);
    counts.insert(counts.end(), times, parse_slot_count(part.substr(0, open), part));
  }
  return counts;
}

struct SlurmComponent {
  std::vector<ListedHost> hosts;
  std::uint32_t cpus_per_task = 0;
};

// `suffix` is empty, or picks a component of a heterogeneous job.
std::optional<SlurmComponent> read_component(const Environment& environment,
                                             const std::string& suffix) {
  HostList listed;
  const auto read_list = [&](std::string_view list) { listed.add_list(list); };
  if (!with_variable(environment, "SLURM_JOB_NODELIST" + suffix, read_list) &&
      !with_variable(environment, "SLURM_NODELIST" + suffix, read_list)) {
    return std::nullopt;
  }
  SlurmComponent component{listed.hosts()};
  with_variable(environment, "SLURM_CPUS_PER_TASK" + suffix, [&](std::string_view value) {
    component.cpus_per_task = parse_slot_count(value, value);
  });
  std::vector<std::uint32_t> tasks;
  const auto read_counts = [&](std::string_view value) { tasks = expand_counts(value); };
  with_variable(environment, "SLURM_TASKS_PER_NODE" + suffix, read_counts);
  // Inside a step those counts are the step's, and only the CPUs still describe the job.
  if (tasks.size() != component.hosts.size() &&
      with_variable(environment, "SLURM_JOB_CPUS_PER_NODE" + suffix, read_counts)) {
    const std::uint32_t cpus_each = std::max(component.cpus_per_task, 1U);
    for (std::uint32_t& count : tasks) count = std::max(count / cpus_each, 1U);
  }
  if (tasks.size() == component.hosts.size()) {
    for (std::size_t i = 0; i < tasks.size(); ++i) component.hosts[i].slots = tasks[i];
  }
  return component;
}

bool read_heterogeneous_job(const Environment& environment, Allocation& allocation) {
  std::vector<HostList>& components = allocation.components;
  while (const auto component =
             read_component(environment, fmt::format("_HET_GROUP_{}", components.size()))) {
    const bool agrees = components.empty() || component->cpus_per_task == allocation.cpus_per_task;
    allocation.cpus_per_task = agrees ? component->cpus_per_task : 0;
    components.emplace_back();
    for (const ListedHost& host : component->hosts) {
      // A host has one daemon, and that has the CPUs of one component.
      if (allocation.hosts.find(host.name) != nullptr) continue;
      allocation.hosts.add(host);
      components.back().add(host);
    }
  }
  return !components.empty();
}

bool read_slurm(const Environment& environment, Allocation& allocation) {
  if (!find_variable(environment, "SLURM_JOB_ID") && !find_variable(environment, "SLURM_JOBID")) {
    return false;
  }
  if (read_heterogeneous_job(environment, allocation)) return true;
  const auto job = read_component(environment, "");
  if (!job) return false;
  for (const ListedHost& host : job->hosts) allocation.hosts.add(host);
  allocation.cpus_per_task = job->cpus_per_task;
  return true;
}

bool read_file_named_by(const Environment& environment, const std::string& name, HostList& hosts) {
  return with_variable(environment, name,
                       [&](std::string_view path) { hosts.add_file(std::string(path)); });
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

bool read_lsf(const Environment& environment, HostList& hosts) {
  const auto read_pairs = [&](std::string_view value) {
    const std::vector<std::string_view> words = words_of(value);
    if (words.size() % 2 != 0) fail("'{}' has no slot count", excerpt(words.back()));
    for (std::size_t i = 0; i < words.size(); i += 2) {
      hosts.add_list(words[i], {.slots = parse_slot_count(words[i + 1], words[i + 1])});
    }
  };
  const auto read_names = [&](std::string_view value) {
    for (const std::string_view name : words_of(value)) hosts.add_list(name, {.slots = 1});
  };
  return with_variable(environment, "LSB_MCPU_HOSTS", read_pairs) ||
         read_file_named_by(environment, "LSB_DJOB_HOSTFILE", hosts) ||
         with_variable(environment, "LSB_HOSTS", read_names);
}

}  // namespace

std::optional<Allocation> find_allocation(const Environment& environment) {
  Allocation allocation;
  if (read_slurm(environment, allocation)) {
    allocation.scheduler = "Slurm";
  } else if (read_file_named_by(environment, "PBS_NODEFILE", allocation.hosts)) {
    allocation.scheduler = "PBS";
  } else if (read_lsf(environment, allocation.hosts)) {
    allocation.scheduler = "LSF";
  } else if (read_file_named_by(environment, "PE_HOSTFILE", allocation.hosts)) {
    allocation.scheduler = "Grid Engine";
  } else {
    return std::nullopt;
  }
  return allocation;
}

}  // namespace convene
