// The report of `convene why`, which a timeout and a stall give too: the verdict, the rank to look
// at, the waits, and the stacks.
#pragma once

#include "client/cli/jobs/findings.h"
#include "client/cli/state/diagnosis.h"
#include "client/display/screen.h"

namespace convene {

Findings findings_of(const Snapshot& snapshot, const Diagnosis& diagnosis,
                     const wire::StacksReport& report, const Screen& screen = {},
                     Millis stalled_for = 0);
Findings findings_of(const wire::Evidence& evidence);

}  // namespace convene
