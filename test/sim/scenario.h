#pragma once

#include <cstdint>

namespace convene::sim {

// Runs one random job, perhaps with faults, and throws Error if the core breaks a promise.
void run_scenario(std::uint64_t seed);
// The same for a pool with many runs and clients.
void run_pool_scenario(std::uint64_t seed);

// Prints what a fence and ring gets cost at two sizes, ten times apart, and throws Error if that
// grows faster than it should.
void measure_scale(std::uint32_t larger_size);

}  // namespace convene::sim
