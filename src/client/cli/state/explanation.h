// A diagnosis in words, and as JSON.
#pragma once

#include "client/cli/state/diagnosis.h"
#include "client/display/json.h"
#include "client/display/screen.h"

namespace convene {

// The waits that the daemons see, and the hosts that are amiss, in lines that fit a screen however
// large the job is. Often there are none.
std::vector<std::string> explain(const Snapshot& snapshot, const Diagnosis& diagnosis,
                                 const Screen& screen = {});
// The state of every rank, folded.
std::vector<std::string> describe_all_ranks(const Snapshot& snapshot);

void add_diagnosis(const Snapshot& snapshot, const Diagnosis& diagnosis, Json& report);
Json json_of(const Snapshot& snapshot, Rank rank);

}  // namespace convene
