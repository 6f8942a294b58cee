#pragma once

#include "client/fabric/shared/handlers.h"
#include "client/fabric/shared/job.h"
#include "client/fabric/shared/regions.h"
#include "client/fabric/shared/servers.h"

namespace convene::fabric {

// What the workers of a fabric share.
struct Core {
  Core(convene_t* client, const convene_fabric_options_t& options)
      : settings(options),
        context(settings),
        job(client, settings.name),
        regions(context),
        handlers(settings) {}

  const Settings settings;
  const UcxContext context;
  Job job;
  Regions regions;
  Handlers handlers;
  Servers servers;
  std::atomic<size_t> request_bytes = 0;  // held for handlers
  std::atomic<bool> stopping = false;
};

}  // namespace convene::fabric
