#pragma once

#include <convene/convene.hpp>

#include "client/traffic/plan.h"

namespace convene::traffic {

// Obeys the leader until it says to leave.
void follow(Client& client);

// Each prints its report, and gives the exit status.
int lead_check(Client& client, const Plan& plan);
int lead_bench(Client& client, const Plan& plan);

}  // namespace convene::traffic
