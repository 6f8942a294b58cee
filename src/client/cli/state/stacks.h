// The ranks' stacks, which the daemons have folded so that ranks in the same call share an entry.
#pragma once

#include "client/cli/state/snapshot.h"
#include "common/wire/stack_messages.h"

namespace convene {

// Has the hosts sample their ranks for a few seconds.
wire::StacksReport gather_stacks(Control& control, const Snapshot& snapshot);

// The one that says most about what the rank does; null if there is none.
const wire::StackGroup* stack_of(Rank rank, const wire::StacksReport& report);
// Few enough for one screen, with those of `first` first.
std::vector<wire::StackGroup> choose_stacks(const wire::StacksReport& report, const RankSet& first);
std::vector<std::string> describe_stacks(const std::vector<wire::StackGroup>& chosen,
                                         const wire::StacksReport& report);

}  // namespace convene
