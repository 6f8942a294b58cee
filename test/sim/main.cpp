// simulate                  a quick set of seeds, and a small check of scale
// simulate FIRST [COUNT]    those seeds
// simulate --scale DAEMONS  the cost of fences and gets at that size and at a tenth of it
#include <fmt/core.h>

#include <cstdio>

#include "common/base/error.h"
#include "common/base/text.h"
#include "scenario.h"

namespace {

constexpr std::uint64_t kSeedsPerPool = 3;  // a pool takes longer than one job

bool run_seeds(std::uint64_t first, std::uint64_t count) {
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    try {
      convene::sim::run_scenario(seed);
      if (seed % kSeedsPerPool == 0) convene::sim::run_pool_scenario(seed / kSeedsPerPool);
    } catch (const std::exception& error) {
      fmt::print(stderr, "seed {0}: {1}\nreplay it with: test/sim/simulate {0}\n", seed,
                 error.what());
      return false;
    }
  }
  fmt::print("{} seeds kept every promise\n", count);
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto number = [&](int index) {
    const auto parsed = convene::parse_number<std::uint32_t>(argv[index]);
    if (!parsed) convene::fail("usage: simulate [FIRST [COUNT]] | --scale DAEMONS");
    return *parsed;
  };
  if (argc == 3 && std::string_view(argv[1]) == "--scale") {
    convene::sim::measure_scale(number(2));
    return 0;
  }
  if (argc > 1) return run_seeds(number(1), argc > 2 ? number(2) : 1) ? 0 : 1;
  constexpr std::uint64_t kHostLostAfterItsRanks = 2109;
  if (!run_seeds(0, 600) || !run_seeds(kHostLostAfterItsRanks, 1)) return 1;
  convene::sim::measure_scale(1000);
  return 0;
} catch (const std::exception& error) {
  fprintf(stderr, "simulate: %s\n", error.what());
  return 1;
}
