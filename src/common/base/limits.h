// The limits that docs/reference/limits.md states.
#pragma once

#include <cstddef>

namespace convene::limits {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline constexpr std::size_t kKey = 511;
inline constexpr std::size_t kValue = 16 * kMiB;
inline constexpr std::size_t kJobData = 1024 * kMiB;  // shared evenly among a job's ranks
inline constexpr std::size_t kEntryOverhead = 64;     // counted for each key

inline constexpr std::size_t kIdentFrame = 4 * kKiB;
inline constexpr std::size_t kRankFrame = 32 * kMiB;
inline constexpr std::size_t kControlFrame = 256 * kMiB;
inline constexpr std::size_t kTreeFrame = kJobData + 64 * kMiB;
inline constexpr std::size_t kNesting = 16;
inline constexpr std::size_t kRankItems = 1 << 18;  // MessagePack items in one frame from a rank
inline constexpr std::size_t kItems = 1 << 24;      // and in any other

inline constexpr std::size_t kTextFile = 64 * kMiB;  // a hostfile or a list of programs
inline constexpr std::size_t kHosts = 1 << 20;
inline constexpr std::size_t kRanks = 1 << 20;
inline constexpr std::size_t kWaitsPerRank = 1 << 16;
inline constexpr std::size_t kFencesPerRank = 1024;
inline constexpr std::size_t kRuns = 1 << 14;  // queued or running in one tree
inline constexpr std::size_t kJobs = 1 << 14;  // running in one tree, spawned ones included
inline constexpr std::size_t kQueueBytes =
    1024 * kMiB;  // of the commands and variables of all runs
inline constexpr std::size_t kNames = 1 << 16;
inline constexpr std::size_t kNameValue = 64 * kKiB;

}  // namespace convene::limits
