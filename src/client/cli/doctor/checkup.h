// Examines each host through ssh or srun alone, and if all is well tries a real launch.
#pragma once

#include "client/cli/doctor/report.h"
#include "client/cli/launch/run_options.h"

namespace convene::doctor {

// There need be no program. Each host gets `patience` to answer.
std::vector<Report> check_up(RunOptions options, Millis patience);

}  // namespace convene::doctor
