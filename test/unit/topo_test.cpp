#include <algorithm>
#include <random>

#include "common/base/text.h"
#include "daemon/topo/bind.h"
#include "unit.h"

using namespace convene;
using topo::Level;

namespace {

// Two packages of four cores, each with two threads, of which `usable` may be used.
topo::Machine machine_with(const CpuSet& usable) {
  topo::Machine machine{.cpus = CpuSet::span(0, 16), .installed_cpus = 16};
  for (const auto& [level, width] : {std::pair(Level::package, 8U), std::pair(Level::numa, 8U),
                                     std::pair(Level::core, 2U), std::pair(Level::hwthread, 1U)}) {
    for (std::uint32_t index = 0; index < 16 / width; ++index) {
      const CpuSet cpus = CpuSet::span(index * width, (index + 1) * width);
      machine.levels[static_cast<int>(level)].push_back({index, cpus});
    }
  }
  std::ranges::copy(machine.levels, machine.whole_levels);
  return machine.within(usable);
}

std::string bound(wire::BindingPolicy policy, std::uint32_t ranks, std::string_view busy) {
  std::string text;
  const wire::BindRequest request{std::move(policy), ranks, {*CpuSet::parse(busy)}};
  for (const auto& rank : bind_ranks(machine_with(CpuSet::span(0, 16)), request).ranks) {
    text += rank.cpus.to_string() + ';';
  }
  return text;
}

CpuSet some_cpus(std::mt19937& random) {
  CpuSet cpus = CpuSet::only(random() % 16);
  for (std::uint32_t count = random() % 24; count > 0; --count) cpus.add(random() % 16);
  return cpus;
}

}  // namespace

TEST(cores_of_other_jobs_are_taken_last) {
  ASSERT_TEXT(bound({.bind_to = "core"}, 2, "0,4"), "2-3;6-7;");
  ASSERT_TEXT(bound({.bind_to = "core"}, 3, "0-11"), "12-13;14-15;0-1;");
  ASSERT_TEXT(bound({.bind_to = "package"}, 2, "3"), "8-15;8-15;");
  ASSERT_TEXT(bound({.map_by = "package", .bind_to = "core"}, 2, "0-7"), "8-9;10-11;");
}

TEST(domains_are_bunched_scattered_or_compact) {
  constexpr std::uint32_t kEven = wire::BindingPolicy::kEvenDomains;
  ASSERT_TEXT(bound({.domain_cpus = 2}, 4, "15"), "0-1;2-3;8-9;10-11;");
  ASSERT_TEXT(bound({.map_by = "package", .domain_cpus = 2}, 3, "15"), "0-1;8-9;2-3;");
  ASSERT_TEXT(bound({.map_by = "hwthread", .domain_cpus = 3}, 3, "15"), "0-2;3-5;6-8;");
  ASSERT_TEXT(bound({.domain_cpus = kEven}, 2, "15"), "0-7;8-15;");
  ASSERT_TEXT(bound({.domain_cpus = 16, .overload = true}, 2, "15"), "0-15;0-15;");
  ASSERT_FAILS(bound({.domain_cpus = 8}, 3, "15"), "cannot give 3 ranks a domain of 8 CPUs");
}

TEST(a_host_without_gpus_counts_none) {
  const wire::BindRequest request{.policy = {.rank_per_gpu = true}};
  const wire::BindResult result = bind_ranks(machine_with(CpuSet::span(0, 16)), request);
  ck_assert(result.error.empty() && result.slots == 0);
}

TEST(a_task_gets_the_gpus_closest_to_it) {
  topo::Machine machine = machine_with(CpuSet::span(0, 16));
  machine.gpus = {{.near = CpuSet::span(8, 16)}, {.near = CpuSet::span(0, 8)}};
  const wire::BindRequest request{{.map_by = "package", .task_gpus = {{.closest = true}}}, 2};
  const wire::BindResult result = bind_ranks(machine, request);
  ASSERT_TEXT(join(result.ranks[0].gpus, ",") + ';' + join(result.ranks[1].gpus, ","), "1;0");
}

TEST(jobs_of_one_tree_wait_rather_than_share) {
  std::mt19937 random(1);
  topo::Machine machine = machine_with(CpuSet::span(0, 16));
  machine.gpus.resize(4);
  for (int round = 0; round < 200; ++round) {
    wire::BindRequest request;
    for (bool has_room = true; has_room;) {
      request.ranks = 1 + random() % 2;
      request.policy.cpus_per_rank = 1 + random() % 4;
      request.policy.gpus_per_rank = random() % 3;
      has_room = request.held.cpus.size() + request.ranks * request.policy.cpus_per_rank <= 16 &&
                 request.held.gpus.size() + request.ranks * request.policy.gpus_per_rank <= 4;
      const wire::BindResult result = bind_ranks(machine, request);
      ck_assert(result.must_wait != has_room);
      ck_assert(!result.claim.cpus.intersects(request.held.cpus));
      for (const std::string& gpu : result.claim.gpus) {
        ck_assert_int_eq(std::ranges::count(request.held.gpus, gpu), 0);
      }
      request.held.add(result.claim);
    }
  }
}

TEST(reserved_cpus_are_usable_and_never_shared) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const topo::Machine machine = machine_with(some_cpus(random));
    wire::BindRequest request{.busy = {some_cpus(random)}};
    request.ranks = 1 + random() % 4;
    const std::uint32_t each = request.policy.cpus_per_rank = 1 + random() % 4;
    if (request.ranks * each > machine.cpus.size()) {
      ASSERT_FAILS(bind_ranks(machine, request), "cannot give");
      continue;
    }
    CpuSet left = machine.cpus;
    for (const wire::RankBinding& rank : bind_ranks(machine, request).ranks) {
      ck_assert_uint_eq(rank.cpus.size(), each);
      ck_assert(rank.cpus.minus(left).empty());
      left = left.minus(rank.cpus);
    }
  }
}
