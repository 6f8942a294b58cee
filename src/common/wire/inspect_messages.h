// Between a daemon and convene-inspect, for a look at a job's stacks.
#pragma once

#include "common/wire/stack_messages.h"
#include "common/wire/state_messages.h"

namespace convene::wire {

// Where a rank was at one moment, and its counters. If none differs later, it has done nothing.
struct RankMarks {
  Rank rank = 0;
  Millis at = 0;
  std::uint64_t place = 0;
  std::vector<std::uint64_t> variables;  // 0 is unknown
  std::uint64_t wake_ups = 0;            // of a thread that waits on a futex
  std::uint64_t calls = 0;               // with --watch
  Millis own_cpu_time = 0;
  Millis others_cpu_time = 0;  // of the rank's other processes
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t socket_bytes = 0;
  std::uint64_t rdma_bytes = 0;
  std::uint64_t shared_memory_hash = 0;
  std::uint64_t globals_hash = 0;
  void fields(Fields& f) {
    f("rank", rank)("at", at)("place", place)("variables", variables)("wake_ups", wake_ups);
    f("calls", calls)("own_cpu_time", own_cpu_time)("others_cpu_time", others_cpu_time);
    f("bytes_read", bytes_read)("bytes_written", bytes_written)("socket_bytes", socket_bytes);
    f("rdma_bytes", rdma_bytes)("shared_memory_hash", shared_memory_hash);
    f("globals_hash", globals_hash);
  }
};

struct LookRequest {
  Look look;
  RanksReport ranks;
  std::vector<RankMarks> earlier;
  std::int32_t warden = 0;
  std::uint16_t store_port = 0;  // PyTorch's
  std::string watch_prefix;      // with --watch: each rank's record is this and its number
  void fields(Fields& f) {
    f("look", look)("ranks", ranks)("earlier", earlier)("warden", warden);
    f("store_port", store_port)("watch_prefix", watch_prefix);
  }
};

struct LookResult {
  StacksReport report;
  std::vector<RankMarks> marks;
  void fields(Fields& f) { f("report", report)("marks", marks); }
};

}  // namespace convene::wire
