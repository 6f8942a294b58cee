// A diagnosis in words, and as JSON.
#pragma once

#include "client/cli/state/diagnosis.h"
#include "client/display/json.h"
#include "client/display/screen.h"

namespace convene {

// Lines that fit a screen however large the job is.
std::vector<std::string> explain(const Snapshot& snapshot, const Diagnosis& diagnosis,
                                 const Screen& screen = {});
// The same for a job of that tree, indented and with no newline after the last line. It takes at
// most a few seconds, and other frames that come meanwhile stay in `control`.
std::string explain_job(Control& control, JobNumber job);

void add_diagnosis(const Snapshot& snapshot, const Diagnosis& diagnosis, Json& report);
Json json_of(const Snapshot& snapshot, Rank rank);

}  // namespace convene
