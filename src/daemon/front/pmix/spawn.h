#pragma once

#include "common/wire/rank_messages.h"
#include "daemon/front/pmix/info.h"

namespace convene::pmix {

// The daemon's form of a PMIx_Spawn. Of the directives, it heeds PMIX_WDIR and PMIX_HOST.
wire::Spawn to_spawn(Directives job, std::span<const pmix_app_t> apps);

}  // namespace convene::pmix
