// Examines each host through ssh or srun alone, and if all is well tries a real launch.
#pragma once

#include "client/cli/doctor/report.h"
#include "common/wire/control_messages.h"

namespace convene::doctor {

// `program` may be empty. Each host gets `patience` to answer.
std::vector<Report> check_up(const wire::TreeSpec& tree, const std::string& program,
                             Millis patience);

}  // namespace convene::doctor
