#pragma once

#include <functional>

#include "daemon/core/node.h"

namespace convene::core {

// How the daemon's other parts reach the core. Its driver sets the time on the way in, and carries
// out the effects once the caller has returned to the loop. Do not keep the reference.
using Access = std::function<Node&()>;

// What a front end hears that concerns the job's processes, and not the core.
struct FrontEvent {
  enum class Kind {
    message,         // for the rank's standard error
    pmix_ready,      // the directory of the server's shared store, if it has one
    pmi_job_name,    // as the rank was told it
    pmi_value,       // that the rank has put
    wants_topology,  // as a file for hwloc
  };
  Kind kind;
  Proc from;
  std::string_view text;
  // For a question that was not refused. It is called now, later, or never if the job ends.
  std::function<void(std::string_view)> answer = nullptr;
};
// Gives false if the event was refused.
using Listener = std::function<bool(const FrontEvent&)>;

}  // namespace convene::core
