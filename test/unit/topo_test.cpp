#include <algorithm>
#include <random>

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
