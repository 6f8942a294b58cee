#pragma once

#include "common/hosts/spawn_info.h"
#include "daemon/front/pmix/info.h"

namespace convene::pmix {

// A copy of a PMIx_Spawn, with its directives under the names of Open MPI's info keys. Those that
// have no meaning here add a line to `notes`.
SpawnRequest to_spawn(Directives job, std::span<const pmix_app_t> apps, std::string& notes);

}  // namespace convene::pmix
