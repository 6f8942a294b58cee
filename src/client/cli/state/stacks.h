// The ranks' stacks, folded so that ranks in the same call share a line.
#pragma once

#include "client/cli/state/snapshot.h"
#include "client/display/json.h"

namespace convene {

// Cuts each stack at the program's call into MPI, PMIx, PMI or libconvene, because the frames
// inside differ from one moment to the next, and joins the equal ones. The largest group is first.
std::vector<wire::StackReport> fold_stacks(std::vector<wire::StackReport> stacks);
// Asks the hosts for them, and folds them. It may take half a minute.
std::vector<wire::StackReport> gather_stacks(Control& control, const Snapshot& snapshot);

std::vector<std::string> describe_stacks(const std::vector<wire::StackReport>& folded);
Json json_of(const wire::StackReport& stack);

}  // namespace convene
