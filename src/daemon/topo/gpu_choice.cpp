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
  // More ranks than the scheduler has tasks share what there is.
  const std::uint64_t for_tasks = policy.tasks_per_gpu > 0
                                      ? (ranks + policy.tasks_per_gpu - 1) / policy.tasks_per_gpu
                                      : ranks * policy.gpus_per_task;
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

void deal_in_order(const Devices& devices, const wire::BindingPolicy& policy,
                   std::vector<wire::RankBinding>& ranks) {
  const std::size_t each =
      std::min<std::size_t>(std::max(policy.gpus_per_task, 1U), devices.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::size_t first = rank / std::max(policy.tasks_per_gpu, 1U) * each;
    for (std::size_t i = first; i < first + each; ++i) {
      ranks[rank].gpus.push_back(devices[i % devices.size()].name);
    }
  }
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
  } else if (!takes_all && policy.gives_gpus_to_tasks()) {
    deal_in_order(devices, policy, ranks);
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
