// What daemons say to each other about the warm Python processes of --preimport.
#pragma once

#include "common/wire/frame.h"
#include "common/wire/job.h"

namespace convene::wire {

// To a spare: make ready for the ranks that `spec` places there, but start none.
struct WarmUp {
  static constexpr Kind kKind = 130;
  JobSpec spec;
  void fields(Fields& f) { f("spec", spec); }
};

// The run has ended, and its warm processes are to end too.
struct CoolDown {
  static constexpr Kind kKind = 131;
  JobNumber run = 0;
  void fields(Fields& f) { f("run", run); }
};

// To the root, which tells the user of the run's first: ranks were started the ordinary way.
struct NotForked {
  static constexpr Kind kKind = 132;
  JobNumber run = 0;
  HostIndex host = 0;
  std::string reason;  // safe to print
  void fields(Fields& f) { f("run", run)("host", host)("reason", reason); }
};

}  // namespace convene::wire
