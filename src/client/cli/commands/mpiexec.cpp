// convene-mpiexec: from mpiexec's flags to RunOptions. See docs/migrating.md.

#include <cstdlib>

#include "client/cli/launch/run_job.h"
#include "client/cli/mpiexec/flags.h"
#include "client/cli/mpiexec/mapping.h"
#include "client/cli/mpiexec/parameters.h"
#include "client/cli/mpiexec/program.h"
#include "client/cli/mpiexec/words.h"
#include "client/cli/options/help.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "config.h"

namespace convene::mpiexec {
namespace {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

HostOptions read_hosts(const Arguments& whole) {
  HostOptions hosts{.lists = whole.all("--hosts"), .excludes_this_host = whole.has("--nolocal")};
  for (const char* flag : {"--hostfile", "-f"}) {
    for (const std::string& path : whole.all(flag)) hosts.file.add_file(path);
  }
  hosts.wrap = whole.has("--hosts") || whole.has("-f") || whole.has("--ppn");
  hosts.ranks_per_host =
      whole.number("--ppn", whole.number("--npernode", 0, 1, limits::kRanks), 1, limits::kRanks);
  hosts.launcher = whole.choice("--launcher", hosts.launcher);
  if (whole.has("--launcher-exec")) hosts.rsh = shell_quote(whole.text("--launcher-exec"));
  return hosts;
}

void read_programs(const std::vector<Arguments>& sections, const Arguments& whole,
                   RunOptions& options) {
  Words variables = read_parameters(whole, options.hosts);
  append(variables, whole.all("--genv"));
  append(variables, sections[0].all("-x"));
  for (const Arguments& section : sections)
    options.job.programs.push_back(read_program(section, variables));
  assign_host_lists(sections, "--host", options);
}

Millis read_timeout(const Arguments& whole) {
  const char* inherited = getenv("MPIEXEC_TIMEOUT");
  if (whole.has("--timeout") || inherited == nullptr || *inherited == '\0')
    return whole.duration("--timeout", kForever);
  if (std::string_view(inherited) == "-1") return kForever;  // Hydra's way to say so
  const std::optional<Millis> timeout = parse_duration(inherited);
  if (!timeout) fail("MPIEXEC_TIMEOUT needs seconds, not '{}'", excerpt(inherited));
  return *timeout;
}

int run(const Arguments& arguments) {
  const std::vector<Arguments> sections = read_sections(arguments.operands());
  const Arguments whole = Arguments::merge(sections);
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
  return run_job(std::move(options));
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
