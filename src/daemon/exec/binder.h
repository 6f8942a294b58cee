#pragma once

#include "common/wire/binding.h"
#include "daemon/exec/errand.h"

namespace convene::exec {

// Runs convene-topo, the only program that loads hwloc. `on_done` gets an encoded BindResult, whose
// error also covers a program that failed.
std::unique_ptr<Errand> ask_topology(io::Loop& loop, Children& children,
                                     std::string encoded_request,
                                     std::function<void(Bytes)> on_done);

}  // namespace convene::exec
