// Whether a job is stuck, and whose fault that is. docs/reference/why.md gives the rules.
#pragma once

#include "client/cli/state/diagnosis.h"
#include "common/wire/stack_messages.h"

namespace convene {

struct Verdict {
  enum class Kind { stuck, straggler, progressing, unknown };
  Kind kind = Kind::unknown;
  RankSet ranks;  // to look at first
  std::string reason;
  std::vector<std::string> calls;  // what --watch adds
};

std::string_view name_of(Verdict::Kind kind);

// `stalled_for` is how long the daemons have seen no progress, if they have looked.
Verdict judge(const Snapshot& snapshot, const Diagnosis& diagnosis,
              const wire::StacksReport& report, Millis stalled_for = 0);

}  // namespace convene
