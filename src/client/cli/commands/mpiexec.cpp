// convene-mpiexec: from mpiexec's flags to RunOptions. See docs/reference/migrating.md.

#include "client/cli/launch/run_job.h"
#include "client/cli/mpiexec/flags.h"
#include "client/cli/mpiexec/hosts.h"
#include "client/cli/mpiexec/mapping.h"
#include "client/cli/mpiexec/program.h"
#include "client/cli/mpiexec/rules.h"
#include "client/cli/mpiexec/settings.h"
#include "client/cli/mpiexec/words.h"
#include "client/cli/options/help.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "config.h"

namespace convene::mpiexec {
namespace {

// Tools such as Horovod choose their flags by the names that they find here.
constexpr char kVersionText[] = PACKAGE_STRING
    "\nconvene-mpiexec takes the flags of the launchers of Open MPI, MPICH (HYDRA) and Intel(R) "
    "MPI.\n";

// Other launchers let these differ from one program to the next.
void require_one_placement(const std::vector<Arguments>& sections) {
  for (const char* flag :
       {"--map-by", "--bind-to", "--rank-by", "--cpu-set", "--cpus-per-proc", "--npernode", "--ppn",
        "--hostfile", "--machinefile", "--rankfile", "--genvlist", "--genvnone"}) {
    for (const Arguments& later : std::span(sections).subspan(1)) {
      if (!later.has(flag) || later.all(flag) == sections[0].all(flag)) continue;
      fail(
          "{} holds for the whole job, so give it before the first program\n"
          "--host gives a program its own hosts, and --rankfile places each rank",
          flag);
    }
  }
}

// Intel's launcher pins each program by its own -env.
void require_one_pinning(const std::vector<Arguments>& sections) {
  const auto pinning_of = [](const Arguments& section) {
    Words entries = section.all("--env");
    std::erase_if(entries,
                  [](const std::string& entry) { return !entry.starts_with("I_MPI_PIN"); });
    return entries;
  };
  for (const Arguments& section : sections) {
    if (pinning_of(section) == pinning_of(sections[0])) continue;
    fail(
        "I_MPI_PIN and its kin hold for the whole job, so set them with -genv\n"
        "--rankfile places each rank");
  }
}

// By mpirun's words.
bool wants_ulfm(const Arguments& whole) {
  const std::string typed = lower_case(whole.text("--with-ft", "no"));
  const std::string_view word = plain_value(typed);
  if (!is_listed(word, "ulfm mpi 1 none 0")) {
    fail("--with-ft takes ulfm or no, not '{}'", excerpt(typed));
  }
  return !is_listed(word, "none 0");
}

OutputOptions read_output(const Arguments& whole) {
  OutputOptions output{.timestamps = whole.has("--timestamp-output"),
                       .merge_errors = whole.has("--merge-stderr-to-stdout"),
                       .directory = whole.text("--output-filename")};
  output.label = whole.text("--prepend-pattern", whole.has("--tag-output")     ? kOpenMpiLabel
                                                 : whole.has("--prepend-rank") ? kRankLabel
                                                                               : "");
  const bool has_directory = !output.directory.empty();
  output.tee = has_directory && !whole.has("--nocopy");
  if (output.directory.ends_with(":nocopy")) {
    output.directory.resize(output.directory.rfind(':'));
    output.tee = false;
  }
  output.out_file = whole.text("--outfile-pattern", has_directory ? "%j/rank.%r/stdout" : "");
  output.err_file = whole.text("--errfile-pattern", has_directory ? "%j/rank.%r/stderr" : "");
  return output;
}

int run(const Arguments& arguments) {
  Dialect dialect;
  const std::vector<Arguments> sections = read_sections(arguments.operands(), dialect);
  const Arguments line = Arguments::merge(sections);
  if (line.has("--help") || line.has("--help-all") || line.has("--version")) {
    print(line.has("--version") ? kVersionText
                                : help_of(arguments.command(), line.has("--help-all")));
    return 0;
  }
  require_one_placement(sections);
  require_one_pinning(sections);
  settle_dialect(line, dialect);
  const Arguments whole = with_settings(line, dialect);

  RunOptions options;
  options.job.programs = read_programs(sections, whole, dialect);
  read_hosts(sections, whole, dialect, options);
  read_mapping(whole, dialect, options);
  read_input_mode(whole.text("--stdin", "0"), options.job);
  options.job.environment.default_threads = false;  // none of those launchers sets a count
  options.job.environment.as_mpiexec = true;
  options.job.environment.forwards_all = !whole.has("--genvnone") && !whole.has("--genvlist");
  if (lower_case(whole.text("--usize")) != "system") {
    options.job.universe_size = whole.number("--usize", 0, 1, limits::kRanks);
  }
  options.output = read_output(whole);
  options.timeout = whole.duration("--timeout", kForever);
  options.job.ulfm = wants_ulfm(whole);
  options.job.keep_going = options.job.ulfm || whole.has("--disable-auto-cleanup");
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
