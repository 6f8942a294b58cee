#include "client/cli/launch/slurm_state.h"

#include <fmt/core.h>

#include <csignal>

#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kPatience = 3000;

// A job that is still COMPLETING shows its fate only in the other fields.
std::string describe_end(std::string_view state, std::string_view reason,
                         std::string_view preempted_at, std::string_view limit) {
  if (state == "RUNNING" || state == "SUSPENDED" || state == "STOPPED") return "";
  if (state == "TIMEOUT" || reason == "TimeLimit")
    return fmt::format("reached its time limit, {}", limit);
  if (state == "PREEMPTED" || preempted_at != "N/A") return "was preempted";
  if (state == "NODE_FAIL" || reason == "NodeDown") return "lost a node";
  if (state == "CANCELLED" || state == "COMPLETING") return "was cancelled";
  return "";
}

}  // namespace

std::optional<wire::Cause> ask_why_slurm_ends_job() {
  std::vector<std::string> environment = current_environment();
  const std::string id(find_variable(environment, "SLURM_JOB_ID").value_or(""));
  if (!parse_number<std::uint64_t>(id)) return std::nullopt;
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SQUEUE_"); });
  std::vector<Capture> squeue = {{{"squeue", "--noheader", "--states=all", "--jobs=" + id,
                                   "--Format=JobID:|,State:|,Reason:|,PreemptTime:|,TimeLimit:"},
                                  environment}};
  run_and_capture(squeue, "", kPatience);
  // The id of an array's last job brings up all of them.
  for (const std::string_view line : split(squeue[0].out, '\n')) {
    const std::vector<std::string_view> fields = split(trim(line), '|');
    if (fields.size() != 5 || fields[0] != id) continue;
    const std::string end = describe_end(fields[1], fields[2], fields[3], printable(fields[4]));
    if (end.empty()) break;
    return wire::Cause{wire::CauseKind::interrupted, 128 + SIGTERM,
                       fmt::format("Slurm job {} {}", id, end)};
  }
  return std::nullopt;
}

}  // namespace convene
