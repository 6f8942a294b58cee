// A diagnosis in words, and as JSON.
#pragma once

#include "client/cli/state/diagnosis.h"
#include "client/display/json.h"
#include "client/display/screen.h"

namespace convene {

// Lines that fit a screen however large the job is.
std::vector<std::string> explain(const Snapshot& snapshot, const Diagnosis& diagnosis,
                                 const Screen& screen = {});
// The same for a job whose time has run out, indented and with no newline after the last line.
std::string explain_timeout(const wire::Evidence& evidence);

void add_diagnosis(const Snapshot& snapshot, const Diagnosis& diagnosis, Json& report);
Json json_of(const Snapshot& snapshot, Rank rank);

}  // namespace convene
