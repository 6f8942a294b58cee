#pragma once

#include <string_view>

#include "common/os/fd.h"

namespace convene {

// Keeps this user's other commands on this host from starting a pool of that name, for as long as
// the descriptor is open. Throws if one of them is doing so now.
Fd claim_pool_name(std::string_view name);

}  // namespace convene
