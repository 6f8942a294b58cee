// Each rank takes seats in the best of the areas that the mapping offers it, and is then bound to
// the parts that hold those seats.
#include "daemon/topo/cpus.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/topo/seats.h"

namespace convene::topo {
namespace {

using Areas = std::vector<CpuSet>;

Areas areas_of(const std::vector<Part>& parts) {
  Areas areas;
  for (const Part& part : parts) areas.push_back(part.cpus);
  return areas;
}

CpuSet widen(const CpuSet& cpus, const std::vector<Part>& parts) {
  CpuSet wide = cpus;
  for (const Part& part : parts) {
    if (part.cpus.intersects(cpus)) wide.add(part.cpus);
  }
  return wide;
}

bool is_narrow(std::string_view level) {
  return level == "core" || level == "hwthread";
}

class Assigner {
 public:
  Assigner(const Machine& machine, const wire::BindRequest& request)
      : machine_(machine),
        policy_(request.policy),
        ranks_(request.ranks),
        width_(std::max(policy_.cpus_per_rank, 1U)),
        bind_to_(policy_.bind_to.empty() && policy_.cpus_per_rank == 0 ? policy_.map_by
                                                                       : policy_.bind_to),
        busy_(whole_cores(machine, request.busy.cpus)),
        seats_(list_seats(), busy_) {}

  CpuSet assign(std::uint32_t rank, const CpuSet& home) {
    Seats::Offer offer = seats_.best_offer(areas_for(rank, home), width_);
    if (offer.cost >= Seats::kShared && is_exclusive() && policy_.map_by.empty()) {
      Seats::Offer anywhere = seats_.best_offer({machine_.cpus}, width_);
      if (anywhere.cost < offer.cost) offer = std::move(anywhere);
    }
    const bool is_overload = offer.cost >= Seats::kShared && is_exclusive() && !policy_.overload;
    if (offer.cost == Seats::kNone || is_overload) refuse();
    const CpuSet cpus = seats_.take(offer);
    return bind_to_.empty() ? cpus : widen(cpus, parts_named(machine_, bind_to_));
  }

 private:
  // Whether --map-by or --bind-to names it.
  bool names(std::string_view level) const { return policy_.map_by == level || bind_to_ == level; }
  // Whether a rank is promised seats of its own.
  bool is_exclusive() const { return policy_.cpus_per_rank > 0 || is_narrow(policy_.bind_to); }
  bool counts_cores() const {
    return !names("hwthread") && (names("core") || policy_.cpus_per_rank == 0);
  }

  Areas list_seats() const {
    Areas cores = areas_of(machine_.parts(Level::core));
    if (counts_cores()) return cores;
    if (names("hwthread") || std::uint64_t{ranks_} * width_ > cores.size()) {
      return areas_of(machine_.parts(Level::hwthread));
    }
    // Two threads of one core are slower than two cores, so they are used only when needed.
    for (CpuSet& core : cores) core = CpuSet::only(core.front());
    return cores;
  }

  // In the order of preference.
  Areas areas_for(std::uint32_t rank, const CpuSet& home) const {
    const bool spans_parts = is_narrow(policy_.map_by) && width_ > 1;
    if (!policy_.map_by.empty() && !spans_parts) {
      Areas areas = areas_of(parts_named(machine_, policy_.map_by));
      if (policy_.ranks_per_object > 0) {
        return {areas[rank / policy_.ranks_per_object % areas.size()]};
      }
      std::rotate(areas.begin(), areas.begin() + static_cast<long>(rank % areas.size()),
                  areas.end());
      return areas;
    }
    if (home.intersects(machine_.cpus)) return {home};
    if (!is_exclusive()) return {even_block_of(rank)};
    Areas areas = width_ > 1 ? areas_of(machine_.parts(Level::numa)) : Areas();
    areas.push_back(machine_.cpus);
    return areas;
  }

  // Consecutive ranks share a part, and a part takes ranks in proportion to its cores.
  CpuSet even_block_of(std::uint32_t rank) const {
    const CpuSet taken = widen(busy_, parts_named(machine_, bind_to_));
    Areas cores = areas_of(machine_.parts(Level::core));
    Areas idle = cores;
    std::erase_if(idle, [&](const CpuSet& core) { return core.intersects(taken); });
    if (idle.size() >= ranks_) cores = std::move(idle);
    return cores[std::uint64_t{rank} * cores.size() / ranks_];
  }

  [[noreturn]] void refuse() const {
    std::string wish = counted(width_, counts_cores() ? "core" : "CPU");
    if (!policy_.map_by.empty() && !is_narrow(policy_.map_by)) {
      wish += fmt::format(" within one {}", policy_.map_by);
    }
    fail("cannot give {} {}{}: the host has {}\nrun fewer ranks there, or ask for less binding",
         counted(ranks_, "rank"), wish, ranks_ == 1 ? "" : " each", machine_.describe());
  }

  const Machine& machine_;
  const wire::BindingPolicy& policy_;
  const std::uint32_t ranks_;
  const std::uint32_t width_;
  const std::string bind_to_;  // empty: just the seats
  const CpuSet busy_;
  Seats seats_;
};

// What is left over after the last whole domain stays idle.
Areas cut_into_domains(const Machine& machine, std::uint32_t size) {
  const std::vector<Part>& threads = machine.parts(Level::hwthread);
  Areas domains(threads.size() / size);
  for (std::size_t i = 0; i < domains.size() * size; ++i) domains[i / size].add(threads[i].cpus);
  return domains;
}

}  // namespace

CpuSet whole_cores(const Machine& machine, const CpuSet& cpus) {
  return widen(cpus, machine.whole_levels[static_cast<int>(Level::core)]);
}

const std::vector<Part>& parts_named(const Machine& machine, std::string_view name) {
  const std::vector<Part>& parts = machine.parts(level_named(name));
  if (parts.empty()) {
    fail("cannot place ranks by {0}: the host has no {0}, only {1}", name, machine.describe());
  }
  return parts;
}

std::vector<CpuSet> assign_cpus(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes) {
  Assigner assigner(machine, request);
  std::vector<CpuSet> cpus;
  for (std::uint32_t rank = 0; rank < request.ranks; ++rank) {
    cpus.push_back(assigner.assign(rank, homes.empty() ? CpuSet() : homes[rank]));
  }
  return cpus;
}

std::vector<CpuSet> assign_domains(const Machine& machine, const wire::BindRequest& request) {
  const wire::BindingPolicy& policy = request.policy;
  const std::uint32_t size = policy.domain_cpus == wire::BindingPolicy::kEvenDomains
                                 ? std::max(machine.cpus.size() / request.ranks, 1U)
                                 : std::min(policy.domain_cpus, machine.cpus.size());
  const Areas domains = cut_into_domains(machine, size);
  if (!policy.overload && request.ranks > domains.size()) {
    fail("cannot give {} a domain of {} each: the host has {}", counted(request.ranks, "rank"),
         counted(size, "CPU"), machine.describe());
  }
  const Areas parts =
      areas_of(parts_named(machine, policy.map_by.empty() ? "numa" : policy.map_by));
  Seats seats(domains, request.busy.cpus);
  std::vector<CpuSet> cpus;
  for (std::uint64_t rank = 0; rank < request.ranks; ++rank) {
    const CpuSet& preferred = policy.map_by.empty() ? parts[rank * parts.size() / request.ranks]
                              : is_narrow(policy.map_by) ? machine.cpus
                                                         : parts[rank % parts.size()];
    cpus.push_back(seats.take(seats.best_offer({preferred, machine.cpus}, 1)));
  }
  return cpus;
}

void renumber(const Machine& machine, std::string_view rank_by, std::vector<CpuSet>& cpus) {
  const std::vector<Part>& parts = parts_named(machine, rank_by);
  // A rank's turn is the number of earlier ranks in its part.
  std::vector<std::tuple<std::uint32_t, std::size_t, CpuSet>> order;
  std::vector<std::uint32_t> turns(parts.size() + 1);
  for (const CpuSet& own : cpus) {
    const auto part = static_cast<std::size_t>(
        std::ranges::find_if(parts, [&](const Part& each) { return each.cpus.intersects(own); }) -
        parts.begin());
    // Ranks that share a wider part stay together, since none of them has a core to go by.
    const std::uint32_t turn = turns[part]++;
    order.emplace_back(is_narrow(rank_by) ? 0 : turn, part, own);
  }
  std::ranges::stable_sort(order, {}, [](const auto& entry) {
    return std::pair(std::get<0>(entry), std::get<1>(entry));
  });
  std::ranges::transform(order, cpus.begin(), [](const auto& entry) { return std::get<2>(entry); });
}

bool reserves_cpus(const wire::BindingPolicy& policy) {
  if (policy.bind_to == "none" && policy.cpu_map.empty()) return false;
  if (!policy.cpu_map.empty() || policy.domain_cpus > 0) return true;
  if (!policy.bind_to.empty()) return is_narrow(policy.bind_to);
  return policy.cpus_per_rank > 0 || is_narrow(policy.map_by);
}

}  // namespace convene::topo
