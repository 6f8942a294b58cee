#include "daemon/front/pmix/topology.h"

#include <hwloc.h>

#include "common/base/error.h"
#include "common/os/devices.h"

namespace convene::pmix {
namespace {

hwloc_topology_t probe() {
  // Finding I/O devices takes ten times as long as all the rest.
  const bool with_devices = has_fabric_or_gpu();
  if (!with_devices) setenv("HWLOC_PLUGINS_PATH", "", 1);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_errno("cannot start hwloc");
  // This back end only adds details to what Linux tells. For them it visits every CPU in turn, and
  // must wait there behind the ranks, which are starting.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (with_devices) hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(topology) != 0) fail_errno("hwloc cannot read this host's topology");
  return topology;
}

}  // namespace

void add_shared_topology(InfoList& server_settings) {
  static char source[] = "hwloc:" HWLOC_VERSION;
  static const pmix_topology_t topology{.source = source, .topology = probe()};
  server_settings.add(PMIX_TOPOLOGY2, &topology, PMIX_TOPO).add_flag(PMIX_SERVER_SHARE_TOPOLOGY);
}

}  // namespace convene::pmix
