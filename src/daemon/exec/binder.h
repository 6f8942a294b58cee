#pragma once

#include "common/wire/binding.h"
#include "daemon/exec/subprocess.h"

namespace convene::exec {

// Runs convene-topo, the only program that loads hwloc. The result's error also covers a program
// that failed.
std::unique_ptr<Subprocess> ask_topology(io::Loop& loop, Children& children,
                                         const wire::BindRequest& request,
                                         std::function<void(wire::BindResult)> on_done);

}  // namespace convene::exec
