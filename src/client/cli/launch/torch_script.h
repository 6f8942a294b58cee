// Whether a job wants PyTorch's store served for it, as torchrun does. torchrun may assume so, but
// convene also starts programs that listen on MASTER_PORT themselves, and PyTorch scripts that
// choose another port, which would wait there for ever once told that the store is served. So the
// launcher reads the command and its scripts. When in doubt it leaves the store to rank 0.
#pragma once

#include "common/wire/job.h"

namespace convene {

struct TorchUse {
  bool mentions_torch = false;
  bool arranges_own_meeting = false;  // it sets the port or the address, or hands them on
};

TorchUse look_for_torch(const std::vector<wire::Program>& programs);

}  // namespace convene
