#pragma once

#include <functional>

#include "daemon/core/node.h"

namespace convene::core {

// How the daemon's other parts reach the core. Its driver sets the time on the way in, and carries
// out the effects once the caller has returned to the loop. Do not keep the reference.
using Access = std::function<Node&()>;

}  // namespace convene::core
