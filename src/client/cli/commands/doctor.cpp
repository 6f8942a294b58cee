// convene doctor: examines each host through ssh or srun alone, then tries a real launch.
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "client/cli/doctor/findings.h"
#include "client/cli/plan/host_options.h"
#include "client/cli/tree/control.h"
#include "client/display/console.h"
#include "client/display/json.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/hosts/ssh.h"
#include "common/os/system.h"

namespace convene::doctor {
namespace {

constexpr Option kOptions[] = {
    {"--timeout", "S", "How long to wait for each host (30)", false},
    kJsonOption,
};
constexpr OptionGroup kGroups[] = {kHostGroup, {"Checks", kOptions}};

struct Report {
  std::vector<std::string> hosts;
  std::vector<Finding> findings;
};

const char* name_of(Verdict verdict) {
  return verdict == Verdict::ok ? "ok" : verdict == Verdict::warning ? "warning" : "problem";
}

std::size_t count_of(Verdict verdict, const std::vector<Report>& reports) {
  std::size_t count = 0;
  for (const Report& report : reports) {
    count += std::ranges::count(report.findings, verdict, &Finding::verdict);
  }
  return count;
}

Errand errand_for(const wire::TreeSpec& tree, const wire::Host& host, const Visit& visit) {
  std::vector<std::string> probe = probe_command(visit.directory, visit.program);
  if (visit.route.empty()) return {probe, current_environment()};
  if (visit.route == "srun") {
    std::vector<std::string> words = srun_command({host.name});
    words.insert(words.end(), probe.begin(), probe.end());
    return {words, srun_environment()};
  }
  for (std::string& word : probe) word = shell_quote(word);
  return {ssh_command(tree, host, join(probe, " ")), current_environment()};
}

// One for each host.
std::vector<Report> examine_hosts(const wire::TreeSpec& tree, const std::string& program,
                                  Millis patience) {
  char directory[PATH_MAX];
  if (getcwd(directory, sizeof directory) == nullptr) fail_errno("cannot tell the directory");
  std::vector<Report> reports;
  std::vector<Visit> visits;
  std::vector<Errand> errands;
  for (const wire::Host& host : tree.hosts) {
    if (host.slots == 0) continue;
    const char* route = &host == tree.hosts.data() ? "" : tree.launcher == "slurm" ? "srun" : "ssh";
    visits.push_back({route, destination_of(host), directory, program});
    errands.push_back(errand_for(tree, host, visits.back()));
    reports.push_back({{host.name}});
  }
  run_errands(errands, ssh_input(kProbeInput), patience);
  std::string checksum;
  std::string first_holder;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const Facts facts(errands[i].out);
    reports[i].findings = examine(visits[i], errands[i], facts);
    if (checksum.empty())
      std::tie(checksum, first_holder) = std::pair(facts["checksum"], reports[i].hosts[0]);
    if (facts["checksum"].empty() || facts["checksum"] == checksum) continue;
    reports[i].findings.push_back({Verdict::warning, "program",
                                   "it differs from the one on " + first_holder,
                                   "copy the same build to every host"});
  }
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

std::vector<Report> fold_alike(const std::vector<Report>& reports) {
  std::vector<Report> folded;
  for (const Report& report : reports) {
    const auto alike = std::ranges::find(folded, report.findings, &Report::findings);
    if (alike == folded.end()) {
      folded.push_back(report);
    } else {
      alike->hosts.push_back(report.hosts[0]);
    }
  }
  return folded;
}

std::string as_text(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : reports) {
    text += report.hosts.empty() ? "all together\n" : printable(join(report.hosts, ", ")) + '\n';
    for (const auto& [verdict, check, found, remedy] : report.findings) {
      text += fmt::format("  {:8} {:10} {}\n", name_of(verdict), check, found);
      if (!remedy.empty()) text += fmt::format("{:22}{}\n", "", remedy);
    }
  }
  const std::size_t problems = count_of(Verdict::problem, reports);
  return text + (problems == 0 ? "Ready to run jobs.\n" : counted(problems, "problem") + ".\n");
}

std::string as_json(const std::vector<Report>& reports) {
  Json findings = Json::array();
  for (const Report& report : reports) {
    for (const auto& [verdict, check, found, remedy] : report.findings) {
      findings.push(Json::object({{"host", report.hosts.empty() ? Json() : Json(report.hosts[0])},
                                  {"check", check},
                                  {"verdict", name_of(verdict)},
                                  {"text", found},
                                  {"remedy", Json::or_null(remedy)}}));
    }
  }
  return Json::object({{"ok", count_of(Verdict::problem, reports) == 0}, {"findings", findings}})
      .dump();
}

int run(const Arguments& arguments) {
  const wire::TreeSpec tree = plan_tree(read_host_options(arguments));
  if (tree.launcher == "manual") fail("doctor reaches hosts through ssh or Slurm, not by hand");
  std::vector<Report> reports =
      examine_hosts(tree, arguments.operand(0), arguments.duration("--timeout", 30000));
  if (count_of(Verdict::problem, reports) == 0) reports.push_back({{}, {try_launch(tree)}});
  print(arguments.has("--json") ? as_json(reports) : as_text(fold_alike(reports)));
  return count_of(Verdict::problem, reports) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace convene::doctor

namespace convene {

extern constinit const Command kDoctorCommand{
    .name = "doctor",
    .operands = "[PROGRAM]",
    .summary = "Check that hosts can run jobs, and say how to mend them",
    .groups = doctor::kGroups,
    .examples = "convene doctor -H node[1-4] ./app",
    .main = doctor::run,
    .max_operands = 1,
};

}  // namespace convene
