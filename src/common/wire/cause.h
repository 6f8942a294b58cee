// Why a job ends.
#pragma once

#include "common/base/ids.h"
#include "common/wire/codec.h"

namespace convene::wire {

inline constexpr int kTimeoutStatus = 124;
inline constexpr int kOwnFailureStatus = 125;
inline constexpr int kCannotRunStatus = 126;
inline constexpr int kNotFoundStatus = 127;

// On the wire and in files, a kind goes by its name.
enum class CauseKind : std::uint8_t {
  none,
  rank_failed,
  abort,
  rank_left,
  cannot_start,
  host_lost,
  interrupted,
  timeout,
  killed,
  failure,
  stalled,
};
const char* name_of(CauseKind kind);
// A name that this version does not know is a `failure`.
CauseKind cause_kind_named(std::string_view name);

// How far a rank had come when it left others waiting.
enum class Departure : std::uint8_t { unknown, before_joining, without_finalizing, finalized };

// The first cause to reach the root daemon is the one reported. The daemons fill in the fields that
// its kind has, and decide by those alone. Only clients turn it into a sentence, with text().
struct Cause {
  CauseKind kind = CauseKind::none;
  std::int32_t status = 0;  // the launcher's exit status
  // Words that come from outside the core: an abort's message, the system's error, or all that a
  // stored record has kept. Safe to print.
  std::string detail;
  JobNumber job = 0;
  Rank rank = kNoRank;
  std::string host;

  std::string other_job;  // the id of the rank's job, if that is not the one that was submitted
  std::int32_t pid = 0;
  std::int32_t code = 0;  // that the rank exited or aborted with
  std::int32_t signal = 0;
  bool out_of_memory = false;
  Departure departure = Departure::unknown;
  RankSet ranks;                    // that wait for the rank, or were lost with the host
  std::vector<std::string> behind;  // the hosts that are out of reach behind the lost one
  Millis limit = 0;                 // of a timeout or a stall
  std::string last_words;           // as in a RankExit
  bool was_queued = false;          // when the time ran out

  bool is_failure() const { return kind != CauseKind::none; }
  // Safe to print. Further lines explain the first.
  std::string text() const;
  void fields(Fields& f);
};

// "exited with status 3", "was killed by SIGSEGV"
std::string describe_exit(int code, int signal, bool out_of_memory);

// What neither a rank nor the user brought about.
inline Cause own_failure(std::string detail, JobNumber job = 0) {
  return {CauseKind::failure, kOwnFailureStatus, std::move(detail), job};
}

}  // namespace convene::wire
