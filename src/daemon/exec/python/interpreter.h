#pragma once

#include "daemon/exec/process.h"

namespace convene::exec::python {

// Throws unless the command leads straight to a Python that will import `sitecustomize` from
// PYTHONPATH. Anything else would run the user's program in place of the warm process, or would
// have to run once for each rank. `file` is what find_program() gave. It may block.
void require_python(const Command& command, const std::string& file);

}  // namespace convene::exec::python
