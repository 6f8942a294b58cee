// A diagnosis in words, and as JSON.
#pragma once

#include "client/cli/json.h"
#include "client/cli/screen.h"
#include "client/cli/state/diagnosis.h"

namespace convene {

// Lines that fit a screen however large the job is.
std::vector<std::string> explain(const Snapshot& snapshot, const Diagnosis& diagnosis,
                                 const Screen& screen = {});
Json json_of(const Snapshot& snapshot, const Diagnosis& diagnosis);
Json json_of(const Snapshot& snapshot, Rank rank);

}  // namespace convene
