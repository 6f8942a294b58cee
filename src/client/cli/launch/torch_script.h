// Whether a job wants PyTorch's store served for it, as torchrun does. torchrun may assume so, but
// convene also starts programs that listen on MASTER_PORT themselves, and PyTorch scripts that
// choose another port, which would wait there for ever once told that the store is served. So the
// launcher goes by the job's scripts. When in doubt it leaves the store to rank 0.
#pragma once

#include "client/cli/launch/scripts.h"

namespace convene {

// It sets up a process group, or has a framework do so.
bool uses_torch_store(const Scripts& scripts);
// It sets the port or the address, or hands them on, or was not read to the end.
bool may_arrange_own_meeting(const Scripts& scripts);

}  // namespace convene
