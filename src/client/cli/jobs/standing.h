// How far a launcher has come, which a detached one notes in its log for other commands to read.
#pragma once

#include <optional>
#include <string>

#include "client/display/json.h"
#include "common/base/ids.h"

namespace convene {

struct ArrayTally {
  std::uint32_t jobs = 0;
  std::uint32_t running = 0;
  std::uint32_t succeeded = 0;
  std::uint32_t failed = 0;

  std::uint32_t done() const { return succeeded + failed; }
  // "120 of 500 jobs done, 8 running, 2 failed"
  std::string describe() const;
  bool operator==(const ArrayTally&) const = default;
};

struct Standing {
  // The job most worth a look: the latest attempt, or an array's oldest job that has not ended.
  // When all have ended, it is the first that failed, else the last.
  std::string job_id;
  std::uint32_t index = 0;  // these two are that job's
  std::uint32_t attempt = 0;
  Millis started_at = 0;  // of the launcher's first job
  ArrayTally array;       // all 0 unless it is one

  bool operator==(const Standing&) const = default;
};

Json json_of(const ArrayTally& tally);
Json json_of(const Standing& standing);
Standing standing_from(const Json& json);

}  // namespace convene
