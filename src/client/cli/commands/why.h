#pragma once

#include "client/cli/tree/control.h"

namespace convene {

// What `convene why` says of a job: indented, printable lines, with no newline after the last.
// It takes at most a few seconds, and other frames that come meanwhile stay in `control`.
std::string explain_job(Control& control, JobNumber job);

}  // namespace convene
