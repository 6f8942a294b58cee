// convene-topo: reads a BindRequest on standard input and writes a BindResult. It is a program of
// its own so that only the jobs that bind pay for loading hwloc. With `--export FILE` it
// describes the host for the ranks instead.
#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "daemon/topo/bind.h"
#include "daemon/topo/claims.h"

namespace convene::topo {
namespace {

// The job may name a topology, but a host that has its own setting keeps it.
void adopt_hwloc_variables(const std::vector<std::string>& environment) {
  if (getenv("HWLOC_SYNTHETIC") != nullptr || getenv("HWLOC_XMLFILE") != nullptr) return;
  for (const char* name : {"HWLOC_SYNTHETIC", "HWLOC_XMLFILE", "HWLOC_THISSYSTEM"}) {
    const auto value = find_variable(environment, name);
    if (value) setenv(name, std::string(*value).c_str(), 1);
  }
}

wire::BindResult bind_beside_other_jobs(const Machine& machine, wire::BindRequest request) {
  if (request.ranks == 0) return bind_ranks(machine, request);
  const Claims claims(machine.is_real);
  request.busy.add(claims.claimed());
  wire::BindResult result = bind_ranks(machine, request);
  if (!request.claim_path.empty()) claims.add(request.claim_path, result.claim);
  return result;
}

wire::BindResult answer() {
  try {
    std::optional<std::string> input = read_all(STDIN_FILENO, limits::kControlFrame);
    if (!input) fail_errno("cannot read the request");
    const auto request = wire::decode<wire::BindRequest>(Bytes(std::move(*input)));
    if (request.ranks > limits::kRanks) fail("{} ranks are too many", request.ranks);
    adopt_hwloc_variables(request.env);
    return bind_beside_other_jobs(probe_machine(request.policy.uses_gpus()), request);
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

}  // namespace
}  // namespace convene::topo

int main(int argc, char** argv) {
  using namespace convene;
  if (argc == 3 && argv[1] == std::string_view("--export"))
    return topo::export_machine(argv[2]) ? 0 : 1;
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    write_all(STDERR_FILENO, "convene-topo is run by convened; try `convene run --dry-run`\n");
    return 2;
  }
  return write_all(STDOUT_FILENO, wire::encode(topo::answer())) ? 0 : 1;
}
