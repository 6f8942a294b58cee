#pragma once

#include "daemon/front/pmix/info.h"

namespace convene::pmix {

// Probes this host once and has libpmix share the result, which spares each rank 20 ms of probing.
// The topology lives as long as the process.
void add_shared_topology(InfoList& server_settings);

}  // namespace convene::pmix
