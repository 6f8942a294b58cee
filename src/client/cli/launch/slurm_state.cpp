#include "client/cli/launch/slurm_state.h"

#include <fmt/core.h>

#include <csignal>
#include <cstdlib>

#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/os/capture.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kPatience = 3000;
constexpr Millis kDefaultGrace = 30000;  // Slurm's default too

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

// Keys have any case, a line may hold several, and the last one counts. An included file's path
// may be relative to that of the main file.
void read_kill_wait(std::string_view text, const std::string& directory, int depth, Millis& grace) {
  constexpr std::string_view kKey = "killwait";
  constexpr std::string_view kInclude = "include";
  for (std::string_view line : split(text, '\n')) {
    line = trim(line.substr(0, line.find('#')));
    const std::string lower = lower_case(line);
    if (lower.starts_with(kInclude) && depth < 8) {
      const std::string path(trim(line.substr(kInclude.size())));
      const auto included = read_file(path.starts_with('/') ? path : directory + path);
      read_kill_wait(included.value_or(""), directory, depth + 1, grace);
    } else if (const std::size_t key = lower.find(kKey); key != std::string::npos) {
      const std::string_view rest = trim(line.substr(key + kKey.size()));
      if (!rest.starts_with('=')) continue;
      const std::string_view value = trim(rest.substr(1));
      const auto seconds = parse_number<std::uint16_t>(value.substr(0, value.find_first_of(" \t")));
      if (seconds) grace = Millis{*seconds} * 1000;
    }
  }
}

}  // namespace

Millis default_grace() {
  Millis grace = kDefaultGrace;
  if (getenv("SLURM_JOB_ID") == nullptr) return grace;
  // Where Slurm's own commands look. The last is the copy that a slurmd has fetched.
  const char* chosen = getenv("SLURM_CONF");
  for (const std::string path :
       {chosen != nullptr ? chosen : "", "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    const auto text = read_file(path);
    if (!text) continue;
    read_kill_wait(*text, path.substr(0, path.rfind('/') + 1), 0, grace);
    break;
  }
  return grace;
}

std::optional<wire::Cause> ask_why_slurm_ends_job() {
  const std::string id = variable_or("SLURM_JOB_ID");
  if (!parse_number<std::uint64_t>(id)) return std::nullopt;
  std::vector<Capture> squeue = {{{"squeue", "--noheader", "--states=all", "--jobs=" + id,
                                   "--Format=JobID:|,State:|,Reason:|,PreemptTime:|,TimeLimit:"},
                                  squeue_environment()}};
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
