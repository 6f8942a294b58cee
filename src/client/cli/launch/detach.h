#pragma once

#include "client/cli/launch/follower.h"
#include "client/cli/launch/tree.h"

namespace convene {

// Makes the paths fit for a recorder, which has another working directory, and throws if it could
// not use them.
void prepare_for_recorder(Instructions& instructions);

// Submits a run that belongs to the daemons alone, and prints its id.
void submit_detached(wire::Submit order, const Instructions& instructions, Tree& tree);

}  // namespace convene
