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
};
const char* name_of(CauseKind kind);
// A name that this version does not know is a `failure`.
CauseKind cause_kind_named(std::string_view name);

// The first cause to reach the root daemon is the one reported.
struct Cause {
  CauseKind kind = CauseKind::none;
  std::int32_t status = 0;  // the launcher's exit status
  std::string message;      // safe to print; further lines explain the first
  JobNumber job = 0;
  Rank rank = kNoRank;
  std::string host;

  bool is_failure() const { return kind != CauseKind::none; }
  void fields(Fields& f);
};

// What neither a rank nor the user brought about.
inline Cause own_failure(std::string message, JobNumber job = 0) {
  return {CauseKind::failure, kOwnFailureStatus, std::move(message), job};
}

}  // namespace convene::wire
