#pragma once

#include "daemon/core/access.h"
#include "daemon/exec/children.h"
#include "daemon/exec/environment.h"
#include "daemon/exec/master_ports.h"

namespace convene::exec {

namespace python {
class WarmRuns;
}

class RecentLinkages;
class Shipper;

// What a JobRunner needs from the rest of the daemon.
struct Services {
  io::Loop& loop;
  Children& children;
  const HostFacts& host;
  MasterPorts& master_ports;
  RecentLinkages& recent_linkages;
  python::WarmRuns& warm_runs;
  Shipper& shipper;
  core::Access core;
  std::function<void(Proc, Fd)> serve_pmi;
  std::function<void(Proc)> read_last_words;
  std::function<void(JobNumber)> hang_up;  // on all of the job's connections
  std::function<bool()> has_one_job;
  std::function<void(JobNumber)> on_finished;
};

}  // namespace convene::exec
