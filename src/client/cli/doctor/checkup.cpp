#include "client/cli/doctor/checkup.h"

#include <algorithm>

#include "client/cli/tree/control.h"
#include "client/cli/tree/working_directory.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene::doctor {
namespace {

Capture probe_of(const wire::TreeSpec& tree, const wire::Host& host, const Visit& visit) {
  std::vector<std::string> probe = probe_command(visit.directory, visit.program);
  if (visit.route.empty()) return {probe, current_environment()};
  if (wire::launcher_traits(tree.launcher).is_job_step) {
    std::vector<std::string> words = srun_command({host.name});
    words.insert(words.end(), probe.begin(), probe.end());
    return {words, srun_environment()};
  }
  for (std::string& word : probe) word = shell_quote(word);
  return {ssh_command(tree, host, join(probe, " ")), current_environment()};
}

// Each host's copy is held against that of the first host that has one.
void compare_programs(const std::vector<std::string>& checksums, std::vector<Report>& reports) {
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    if (checksums[i].empty()) continue;
    if (!first) first = i;
    if (checksums[i] == checksums[*first]) continue;
    reports[i].findings.push_back({Verdict::warning, "program",
                                   "it differs from the one on " + reports[*first].hosts[0],
                                   "copy the same build to every host"});
  }
}

// One for each host.
std::vector<Report> examine_hosts(const wire::TreeSpec& tree, const std::string& program,
                                  Millis patience) {
  const std::string directory = working_directory();
  std::vector<Report> reports;
  std::vector<Visit> visits;
  std::vector<Capture> probes;
  for (const wire::Host& host : tree.hosts) {
    if (host.slots == 0) continue;
    const std::string route(
        &host == tree.hosts.data() ? "" : wire::launcher_traits(tree.launcher).remote_command);
    visits.push_back({route, destination_of(host), directory, program});
    probes.push_back(probe_of(tree, host, visits.back()));
    reports.push_back({{host.name}});
  }
  run_and_capture(probes, ssh_input(kProbeInput), patience);
  std::vector<std::string> checksums;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const Facts facts(probes[i].out);
    reports[i].findings = examine(visits[i], probes[i], facts);
    checksums.push_back(facts["checksum"]);
  }
  compare_programs(checksums, reports);
  return reports;
}

// Only a real tree shows whether the hosts can connect back and reach each other.
Finding try_launch(const wire::TreeSpec& tree) {
  try {
    Control(tree).await_tree();
    return {Verdict::ok, "launch", "the daemons start and connect"};
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const std::size_t end = std::min(message.find('\n'), message.size());
    std::string remedy(trim(message.substr(end)));
    std::ranges::replace(remedy, '\n', ' ');
    return {Verdict::problem, "launch", std::string(message.substr(0, end)), remedy};
  }
}

}  // namespace

std::vector<Report> check_up(const wire::TreeSpec& tree, const std::string& program,
                             Millis patience) {
  if (wire::launcher_traits(tree.launcher).remote_command.empty())
    fail("doctor reaches hosts through ssh or Slurm, not by hand");
  std::vector<Report> reports = examine_hosts(tree, program, patience);
  if (count_problems(reports) == 0) reports.push_back({{}, {try_launch(tree)}});
  return reports;
}

}  // namespace convene::doctor
