// convene-mpiexec: from mpiexec's flags to RunOptions. See docs/migrating.md.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "client/cli/mpiexec/flags.h"
#include "client/cli/mpiexec/mapping.h"
#include "client/cli/mpiexec/words.h"
#include "client/cli/options/help.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "config.h"

namespace convene::mpiexec {
namespace {

using Words = std::vector<std::string>;

// The largest number within `limit` of the standard's triplets: "2:10:2,7" is 2, 4, 6, 7, 8, 10.
std::uint32_t largest_soft_count(const std::string& triplets, std::int64_t limit) {
  std::int64_t largest = 0;
  for (const std::string_view triplet : split(triplets, ',')) {
    std::vector<std::int64_t> numbers;
    for (const std::string_view field : split(triplet, ':')) {
      const auto number = parse_number<std::int32_t>(trim(field));
      if (!number || numbers.size() == 3 || (numbers.size() == 2 && *number == 0)) {
        fail("-soft takes counts such as 4, 2:8 or 2:8:2, not '{}'", excerpt(triplet));
      }
      numbers.push_back(*number);
    }
    const std::int64_t start = numbers[0];
    const std::int64_t end = numbers[numbers.size() > 1 ? 1 : 0];
    const std::int64_t step = numbers.size() > 2 ? std::abs(numbers[2]) : 1;
    const std::int64_t top = std::min(limit, std::max(start, end));
    const std::int64_t count = top - ((top - start) % step + step) % step;
    if (count >= std::min(start, end)) largest = std::max(largest, count);
  }
  if (largest == 0) fail("-soft {} allows no count from 1 to {}", excerpt(triplets), limit);
  return static_cast<std::uint32_t>(largest);
}

void search_path(const std::string& directories, std::string& program) {
  if (program.find('/') != std::string::npos) return;
  for (const std::string_view directory : split(directories, ':')) {
    char* found = realpath(std::string(directory).c_str(), nullptr);
    const std::string path = found != nullptr ? fmt::format("{}/{}", found, program) : "";
    free(found);
    if (access(path.c_str(), X_OK) != 0) continue;
    program = path;
    return;
  }
}

wire::Program read_program(const Arguments& section, const Words& common_variables) {
  if (section.operands().empty()) fail("no program was given\nfor example: mpiexec -n 4 ./app");
  wire::Program program{.argv = section.operands()};
  program.count = section.number("--np", 0, 1, limits::kRanks);
  if (section.has("--soft")) {
    program.count = largest_soft_count(section.text("--soft"),
                                       section.number("--np", limits::kRanks, 1, limits::kRanks));
  }
  program.directory = section.text("--wdir");
  if (section.has("--path")) search_path(section.text("--path"), program.argv[0]);
  for (const Words& words : {common_variables, section.all("-x"), section.all("--env")}) {
    for (const std::string& word : words) export_variable(word, program);
  }
  return program;
}

// Gives false for a parameter that the ranks' own library reads.
bool apply_launcher_parameter(std::string_view name, const std::string& value, HostOptions& hosts,
                              std::string& ssh_arguments) {
  constexpr std::string_view kLauncherFrameworks[] = {
      "plm", "ras", "rmaps", "oob", "routed", "odls", "iof", "ess", "orte", "prte", "errmgr"};
  if (name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent") {
    hosts.rsh = value.substr(0, value.find(" : "));
  } else if (name == "plm_rsh_args" || name == "plm_ssh_args") {
    ssh_arguments = value;
  } else if (name == "plm_rsh_no_tree_spawn" || name == "plm_ssh_no_tree_spawn") {
    if (value != "0" && value != "false") hosts.fanout = limits::kHosts;
  } else if (name == "plm" && (value == "rsh" || value == "ssh" || value == "slurm")) {
    hosts.launcher = value == "slurm" ? "slurm" : "ssh";
  } else if (name == "rmaps_base_oversubscribe" || name == "orte_base_help_aggregate" ||
             (name == "hwloc_base_binding_policy" && value == "none")) {
    return false;
  } else if (name.starts_with("hwloc_base_") ||
             std::ranges::count(kLauncherFrameworks, name.substr(0, name.find('_'))) > 0) {
    fail("--mca {} is not supported\nit tunes Open MPI's own launcher, not the ranks",
         excerpt(name));
  } else {
    return false;
  }
  return true;
}

// Gives the variables that carry the parameters to the ranks.
Words read_parameters(const Arguments& whole, HostOptions& hosts) {
  Words variables;
  std::string ssh_arguments;
  for (const std::string& entry : whole.all("--mca")) {
    const std::string_view name = variable_name(entry);
    if (!apply_launcher_parameter(name, entry.substr(name.size() + 1), hosts, ssh_arguments)) {
      variables.push_back("OMPI_MCA_" + entry);
    }
  }
  if (!ssh_arguments.empty()) {
    hosts.rsh = (hosts.rsh.empty() ? "ssh" : hosts.rsh) + ' ' + ssh_arguments;
  }
  for (const std::string& entry : whole.all("--pmixmca")) variables.push_back("PMIX_MCA_" + entry);
  return variables;
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

HostOptions read_hosts(const Arguments& whole) {
  HostOptions hosts{.lists = whole.all("--hosts"), .files = whole.all("--hostfile")};
  append(hosts.files, whole.all("-f"));
  hosts.wrap = whole.has("--hosts") || whole.has("-f") || whole.has("--ppn");
  hosts.ranks_per_host =
      whole.number("--ppn", whole.number("--npernode", 0, 1, limits::kRanks), 1, limits::kRanks);
  if (whole.has("--nolocal")) hosts.excluded.emplace_back("localhost");
  hosts.launcher = whole.choice("--launcher", hosts.launcher);
  if (whole.has("--launcher-exec")) hosts.rsh = shell_quote(whole.text("--launcher-exec"));
  return hosts;
}

void read_programs(const std::vector<Arguments>& sections, const Arguments& whole,
                   RunOptions& options) {
  Words variables = read_parameters(whole, options.hosts);
  append(variables, whole.all("--genv"));
  append(variables, sections[0].all("-x"));
  // -host belongs to the whole job, unless a later program has one of its own.
  const bool hosts_by_program = whole.all("--host").size() > sections[0].all("--host").size();
  if (!hosts_by_program) append(options.hosts.lists, whole.all("--host"));
  for (const Arguments& section : sections) {
    options.job.programs.push_back(read_program(section, variables));
    if (hosts_by_program) options.job.programs.back().hosts = section.all("--host");
  }
}

Millis read_timeout(const Arguments& whole) {
  const char* inherited = getenv("MPIEXEC_TIMEOUT");
  const std::optional<Millis> otherwise = parse_duration(inherited != nullptr ? inherited : "0");
  const Millis timeout = whole.duration("--timeout", otherwise.value_or(0));
  return timeout == 0 ? kForever : timeout;
}

int run(const Arguments& arguments) {
  const std::vector<Arguments> sections = read_sections(arguments.operands());
  Arguments whole = sections[0];
  for (const Arguments& section : std::span(sections).subspan(1)) whole.adopt_options(section);
  if (whole.has("--help") || whole.has("--help-all") || whole.has("--version")) {
    print(whole.has("--version") ? PACKAGE_STRING "\n"
                                 : help_of(arguments.command(), whole.has("--help-all")));
    return 0;
  }
  RunOptions options{.hosts = read_hosts(whole)};
  read_programs(sections, whole, options);
  read_mapping(whole, options);
  read_input_mode(whole.text("--stdin", "0"), options.job);
  options.tag_output = whole.has("--tag-output");
  options.label = options.tag_output || whole.has("--prepend-rank");
  options.timeout = read_timeout(whole);
  options.job.keep_going = whole.has("--disable-auto-cleanup");
  options.report_bindings = whole.has("--report-bindings");
  options.dry_run = whole.has("--dry-run");
  options.json = whole.has("--json");
  if (options.json && !options.dry_run) fail("--json goes with --dry-run");
  return run_job(options);
}

}  // namespace
}  // namespace convene::mpiexec

namespace convene {

extern constinit const Command kMpiexecCommand{
    .name = "mpiexec",
    .operands = "PROGRAM [ARG...] [: [OPTION...] PROGRAM ...]...",
    .summary = "Start a job with the flags of mpiexec or mpirun",
    .groups = mpiexec::kGroups,
    .examples =
        "convene-mpiexec -np 8 -hostfile hosts -x OMP_NUM_THREADS ./app\n"
        "convene-mpiexec --map-by ppr:2:socket:PE=4 ./app",
    .main = mpiexec::run,
    .max_operands = kAnyNumber,
    .style = Operands::raw,
};

}  // namespace convene
