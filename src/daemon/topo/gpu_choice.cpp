#include "daemon/topo/gpu_choice.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::topo {
namespace {

using Device = VisibleGpus::Device;

std::uint64_t gpus_wanted(const wire::BindRequest& request, std::size_t visible) {
  const wire::BindingPolicy& policy = request.policy;
  const std::uint64_t ranks = request.ranks;
  if (policy.gpus_per_rank > 0) return ranks * policy.gpus_per_rank;
  if (policy.rank_per_gpu) return visible;
  if (policy.task_gpus.empty()) return 0;
  const wire::TaskGpus& rule = policy.task_gpus.front();
  if (rule.closest || !rule.map.empty()) return visible;
  // More ranks than the scheduler has tasks share what there is.
  const std::uint64_t for_tasks = rule.tasks_per_gpu > 0
                                      ? (ranks + rule.tasks_per_gpu - 1) / rule.tasks_per_gpu
                                      : ranks * rule.per_task;
  return std::min<std::uint64_t>(for_tasks, visible);
}

// Every rank takes the GPUs near its CPUs before any takes one that is not.
void deal_nearest(Devices left, std::uint32_t each, std::vector<wire::RankBinding>& ranks) {
  for (const bool only_near : {true, false}) {
    for (wire::RankBinding& rank : ranks) {
      std::erase_if(left, [&](const Device& device) {
        if (rank.gpus.size() == each) return false;
        if (only_near && !device.near.intersects(rank.cpus)) return false;
        rank.gpus.push_back(device.name);
        return true;
      });
    }
  }
}

// Slurm numbers GPUs as the list does, unless the list has UUIDs.
const Device& device_numbered(const Devices& devices, std::uint32_t number) {
  const auto named = std::ranges::find(devices, std::to_string(number), &Device::name);
  if (named != devices.end()) return *named;
  if (number < devices.size() && !parse_number<unsigned>(devices[number].name))
    return devices[number];
  fail("Slurm's --gpu-bind names GPU {}, which the job does not have here", number);
}

// None if the task is to see them all.
std::vector<std::string> gpus_of_task(const Devices& devices, const wire::TaskGpus& rule,
                                      std::size_t task, const CpuSet& cpus) {
  std::vector<std::string> names;
  if (!rule.map.empty()) {
    for (const std::uint32_t number : rule.map[task % rule.map.size()]) {
      names.push_back(device_numbered(devices, number).name);
    }
    return names;
  }
  for (const Device& device : devices) {
    if (rule.closest && device.near.intersects(cpus)) names.push_back(device.name);
  }
  if (rule.closest) return names;
  const std::size_t each = std::min<std::size_t>(std::max(rule.per_task, 1U), devices.size());
  const std::size_t first = task / std::max(rule.tasks_per_gpu, 1U) * each;
  for (std::size_t i = first; i < first + each; ++i)
    names.push_back(devices[i % devices.size()].name);
  return names;
}

}  // namespace

Devices usable_gpus(const VisibleGpus& gpus, const wire::BindRequest& request) {
  const std::uint32_t each = request.policy.gpus_per_rank;
  const std::uint64_t wanted = gpus_wanted(request, gpus.devices().size());
  Devices devices = gpus.devices();
  std::erase_if(devices, [&](const Device& device) {
    return std::ranges::count(request.held.gpus, device.id) > 0;
  });
  if (wanted > devices.size()) {
    fail("cannot give {} {}{}: the host has {}", counted(request.ranks, "rank"),
         counted(each, "GPU"), request.ranks == 1 ? "" : " each", gpus.describe());
  }
  // The least used stay, in their order.
  const auto users = [&](const Device& gpu) {
    return std::ranges::count(request.busy.gpus, gpu.id);
  };
  while (devices.size() > wanted) {
    const auto busiest = std::ranges::max_element(devices.rbegin(), devices.rend(), {}, users);
    if (users(*busiest) == 0) break;
    devices.erase(std::next(busiest).base());
  }
  return devices;
}

std::vector<CpuSet> homes_of(const wire::BindRequest& request, Devices devices) {
  const wire::BindingPolicy& policy = request.policy;
  const bool follows_gpus = policy.rank_per_gpu || policy.gpus_per_rank > 0;
  if (!follows_gpus || !policy.map_by.empty() || devices.empty()) return {};
  // With --ppn gpu alone, local rank N uses device N.
  if (policy.gpus_per_rank > 0) std::ranges::stable_sort(devices, std::less(), &Device::near);
  const std::uint32_t each = std::max(policy.gpus_per_rank, 1U);
  std::vector<CpuSet> homes(request.ranks);
  for (std::uint32_t i = 0; i < request.ranks * each; ++i) {
    homes[i / each].add(devices[i % devices.size()].near);
  }
  return homes;
}

std::vector<std::string> deal_gpus(const wire::BindingPolicy& policy, const Devices& devices,
                                   std::vector<wire::RankBinding>& ranks) {
  const bool takes_all = policy.rank_per_gpu && policy.gpus_per_rank == 0;
  if (policy.gpus_per_rank > 0) {
    deal_nearest(devices, policy.gpus_per_rank, ranks);
  } else if (!takes_all && !policy.task_gpus.empty()) {
    for (std::size_t task = 0; task < ranks.size(); ++task) {
      ranks[task].gpus = gpus_of_task(devices, policy.task_gpus.front(), task, ranks[task].cpus);
    }
  }
  std::vector<std::string> ids;
  for (const Device& device : devices) {
    const auto has_it = [&](const wire::RankBinding& rank) {
      return std::ranges::count(rank.gpus, device.name) > 0;
    };
    if (takes_all || std::ranges::any_of(ranks, has_it)) ids.push_back(device.id);
  }
  return ids;
}

}  // namespace convene::topo
