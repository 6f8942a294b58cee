// The far end of `convene exec`. See common/wire/exec_messages.h.
#pragma once

#include "common/os/fd.h"

namespace convene::inspect {

// Runs the client's command beside a rank, and carries its streams until it ends or the client
// goes.
void serve_command(Fd connection);

}  // namespace convene::inspect
