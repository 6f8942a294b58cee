#pragma once

#include <convene/convene.hpp>

#include "client/traffic/plan.h"

namespace convene::traffic {

// Obeys the leader until it says to leave.
void follow(Client& client);

struct Ending {
  int status = 0;
  std::string finding;  // what is to blame, if that is known; it becomes the job's cause
};

// Each prints its report.
Ending lead_check(Client& client, const Plan& plan);
Ending lead_bench(Client& client, const Plan& plan);

}  // namespace convene::traffic
