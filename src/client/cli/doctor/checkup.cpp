#include "client/cli/doctor/checkup.h"

#include <algorithm>
#include <map>

#include "client/cli/doctor/differences.h"
#include "client/cli/tree/control.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene::doctor {
namespace {

Capture probe_of(const wire::TreeSpec& tree, const wire::Host& host, const Visit& visit,
                 const Subject& subject) {
  std::vector<std::string> probe = probe_command(visit.directory, visit.program);
  for (const Subject::File& file : subject.files) probe.push_back(file.path);
  if (visit.route.empty()) return {probe, current_environment()};
  if (wire::launcher_traits(tree.launcher).is_job_step) {
    std::vector<std::string> words = srun_command({host.name});
    words.insert(words.end(), probe.begin(), probe.end());
    return {words, srun_environment()};
  }
  for (std::string& word : probe) word = shell_quote(word);
  return {ssh_command(tree, host, join(probe, " ")), current_environment()};
}

void add_new(const std::vector<Finding>& findings, Report& report) {
  for (const Finding& finding : findings) {
    if (std::ranges::count(report.findings, finding) == 0) report.findings.push_back(finding);
  }
}

// This host is asked even if it runs no ranks, since its files are the ones that the user means.
void examine_hosts(const wire::TreeSpec& tree, const HostSet& hosts, const Subject& subject,
                   Millis patience, std::map<HostIndex, Report>& reports) {
  std::vector<HostIndex> asked{kRootHost};
  for (const HostIndex host : hosts.minus(HostSet::only(kRootHost))) asked.push_back(host);
  std::vector<Visit> visits;
  std::vector<Capture> probes;
  for (const HostIndex host : asked) {
    const std::string route(
        host == kRootHost ? "" : wire::launcher_traits(tree.launcher).remote_command);
    visits.push_back({route, destination_of(tree.hosts[host]), subject.directory, subject.program});
    probes.push_back(probe_of(tree, tree.hosts[host], visits.back(), subject));
  }
  run_and_capture(probes, ssh_input(kProbeInput), patience);
  std::vector<HostFiles> files;
  files.reserve(asked.size());
  for (std::size_t i = 0; i < asked.size(); ++i)
    files.push_back({tree.hosts[asked[i]].name, Facts(probes[i].out)});
  const auto differences = compare_files(subject, files, hosts.contains(kRootHost));
  for (std::size_t i = 0; i < asked.size(); ++i) {
    if (!hosts.contains(asked[i])) continue;
    Report& report = reports.try_emplace(asked[i], Report{{files[i].host}}).first->second;
    add_new(examine(visits[i], probes[i], files[i].facts), report);
    add_new(differences[i], report);
  }
}

// All that were chosen, unless the programs have hosts of their own.
HostSet hosts_of_program(const wire::TreeSpec& tree, const wire::JobSpec& job,
                         std::size_t program) {
  HostSet hosts;
  for (Rank rank = 0; rank < job.size(); ++rank) {
    if (job.program_of(rank) == program) hosts.add(job.placement.host_of(rank));
  }
  for (HostIndex host = 0; job.placement.empty() && host < tree.hosts.size(); ++host) {
    if (tree.hosts[host].slots > 0) hosts.add(host);
  }
  return hosts;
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

std::vector<Report> check_up(RunOptions options, Millis patience) {
  if (!options.pool.empty()) fail("doctor examines hosts, not a pool; name them with -H");
  const bool have_own_hosts = std::ranges::any_of(
      options.job.programs, [](const wire::Program& program) { return !program.hosts.empty(); });
  const wire::TreeSpec tree =
      have_own_hosts ? plan_job(options.hosts, options.job) : plan_tree(options.hosts);
  if (wire::launcher_traits(tree.launcher).remote_command.empty())
    fail("doctor reaches hosts through ssh or Slurm, not by hand");
  const std::vector<Subject> subjects = subjects_of(options);
  std::map<HostIndex, Report> by_host;
  Report together;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    examine_hosts(tree, hosts_of_program(tree, options.job, i), subjects[i], patience, by_host);
    add_new(subjects[i].findings, together);
  }
  std::vector<Report> reports;
  reports.reserve(by_host.size() + 1);
  for (auto& [host, report] : by_host) reports.push_back(std::move(report));
  if (count_problems(reports) == 0) together.findings.push_back(try_launch(tree));
  if (!together.findings.empty()) reports.push_back(std::move(together));
  return reports;
}

}  // namespace convene::doctor
