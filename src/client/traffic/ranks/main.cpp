// convene-traffic: the ranks of `convene fabric`. The one that is given the plan leads.
#include <unistd.h>

#include <cstdlib>

#include "client/display/console.h"
#include "client/traffic/ranks/roles.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/job.h"

namespace convene::traffic {
namespace {

int run() {
  Client client;
  if (client.size() < 3) fail("convene-traffic is started by `convene fabric`, not by hand");
  const char* encoded = getenv(kPlanVariable);
  if (encoded == nullptr) {
    dup2(STDERR_FILENO, STDOUT_FILENO);  // UCX logs there, and the report must stay clean
    follow(client);
    return 0;
  }
  const auto plan = wire::decode<Plan>(Bytes(from_hex(encoded).value_or("")));
  const auto [status, finding] =
      plan.is_check ? lead_check(client, plan) : lead_bench(client, plan);
  // This also ends the followers that no longer listen.
  if (status != 0) convene_abort(client.native_handle(), status, finding.c_str());
  return status;
}

}  // namespace
}  // namespace convene::traffic

int main() {
  try {
    return convene::traffic::run();
  } catch (const convene::Exception& error) {
    if (error.status() != CONVENE_ERR_JOB_ENDING) convene::say(error.what());
  } catch (const std::exception& error) {
    convene::say(error.what());
  }
  return convene::wire::kOwnFailureStatus;
}
