// convene run: from its words to RunOptions.
#include "client/cli/commands/run.h"

#include <algorithm>
#include <cctype>

#include "client/cli/launch/placement_options.h"
#include "client/cli/launch/run_job.h"
#include "client/cli/launch/stream_options.h"
#include "client/cli/plan/host_options.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr Option kProgramOptions[] = {
    {"-n", "N", "Ranks of this program (one per slot)"},
    {"-x", "NAME[=VALUE]", "Set a variable for the ranks"},
    {"--unset", "NAME", "Remove a variable", false},
    {"--wdir", "DIR", "Working directory (this one)", false},
};
constexpr Option kFailureOptions[] = {
    {"--timeout", "S", "End after S seconds, saying what was awaited"},
    {"--stall-after", "S", "End after S seconds without progress", false},
    {"--stall-notice", "S", "When to say that a quiet job is stuck (120)", false},
    {"--watch", "", "Record MPI calls for `why`, and explain crashes", false},
    {"--grace", "S", "Seconds from SIGTERM to SIGKILL (30)", false},
    {"--keep-going", "", "A failed rank does not end the others", false},
    {"--ulfm", "", "Tell an MPI's survivors of each death, and go on", false},
    {"--max-restarts", "N", "Run a failed job again, up to N times", false},
    {"--spares", "N", "Keep the last N hosts ready for a restart", false},
    {"--min-hosts", "N", "With no spare, restart on as few as N hosts", false},
    {"--host-wait", "S", "How long a restart waits for a lost host (120)", false},
    {"--join-notice", "S", "When to name ranks that have not joined (60)", false},
    {"--report", "FILE", "Write the outcome of each rank as JSON", false},
};
constexpr Option kJobOptions[] = {
    {"--name", "NAME", "Name the job", false},
    {"--pool", "NAME", "Run on the daemons of `convene up`", false},
    {"--detach", "", "Print the job's id and return", false},
    {"--array", "FIRST-LAST", "One job for each CONVENE_ARRAY_INDEX"},
    {"--ship", "PATH", "Send it to each host, and run among the copies", false},
    {"--preimport", "MODULE,...", "Import these once, and fork Python ranks", false},
    {"--no-torch", "", "Do not set torchrun's variables", false},
    {"--timing", "", "Print where the start-up time went", false},
};
constexpr OptionGroup kRunGroups[] = {
    {"Each program", kProgramOptions},
    kHostGroup,
    {"Placement", kPlacementOptions},
    {"Input and output", kStreamOptions},
    {"Failures", kFailureOptions},
    {"The job", kJobOptions},
    kRendezvousGroup,
};

// One Arguments for each program, whose operands may run on into the next program's words.
std::vector<Arguments> split_programs(const Arguments& first) {
  std::vector<Arguments> parts{first};
  for (;;) {
    const std::vector<std::string>& words = parts.back().operands();
    const auto colon = std::find(words.begin(), words.end(), ":");
    if (colon == words.begin()) {
      if (parts.size() > 1) fail("a program must follow ':'\nto pass a colon on, write '\\:'");
      fail("no program was given\nfor example: convene run -n 4 ./app");
    }
    if (colon == words.end()) return parts;
    Arguments next(first.command(), {colon + 1, words.end()});
    parts.push_back(std::move(next));
  }
}

wire::Program read_program(const Arguments& arguments) {
  wire::Program program;
  for (const std::string& word : arguments.operands()) {
    if (word == ":") break;
    program.argv.push_back(word == "\\:" ? ":" : word);
  }
  program.count = arguments.number("-n", 0, 1, limits::kRanks);
  program.directory = arguments.text("--wdir");
  for (const std::string& word : arguments.all("-x")) export_variable(word, program);
  for (const std::string& name : arguments.all("--unset")) unset_variable(name, program);
  return program;
}

void read_failure_policy(const Arguments& arguments, RunOptions& options) {
  options.timeout = arguments.duration("--timeout", kForever);
  options.job.stall_after = arguments.duration("--stall-after", 0);
  options.job.stall_notice = arguments.duration("--stall-notice", options.job.stall_notice);
  options.job.watch = arguments.has("--watch");
  options.job.grace = arguments.duration("--grace", options.job.grace);
  options.job.join_notice = arguments.duration("--join-notice", options.job.join_notice);
  options.job.ulfm = arguments.has("--ulfm");
  options.job.keep_going = options.job.ulfm || arguments.has("--keep-going");
  options.max_restarts = arguments.number("--max-restarts", 0, 0);
  options.hosts.spare_count = arguments.number("--spares", 0, 0);
  options.job.min_hosts = arguments.number("--min-hosts");
  options.job.host_wait = arguments.duration("--host-wait", options.job.host_wait);
  if (arguments.has("--host-wait") && options.max_restarts == 0)
    say("--host-wait has no effect without --max-restarts");
  options.report_path = arguments.text("--report");
}

std::vector<std::string> read_modules(const Arguments& arguments) {
  // Names may have letters beyond ASCII.
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) || c == '_' || c > 127; };
  const auto is_name = [&](std::string_view word) {
    return !word.empty() && std::ranges::all_of(word, is_letter);
  };
  std::vector<std::string> modules;
  for (const std::string& list : arguments.all("--preimport")) {
    for (const std::string_view module : split(list, ',')) {
      if (!std::ranges::all_of(split(trim(module), '.'), is_name)) {
        fail("--preimport needs Python modules such as torch,numpy.random, not '{}'",
             excerpt(list));
      }
      modules.emplace_back(trim(module));
    }
  }
  return modules;
}

void read_job_options(const Arguments& arguments, RunOptions& options) {
  options.job.name = arguments.text("--name");
  options.job.torch = !arguments.has("--no-torch");
  options.job.preimport = read_modules(arguments);
  options.pool = arguments.text("--pool");
  options.detach = arguments.has("--detach");
  options.shipped = arguments.all("--ship");
  options.timing = arguments.has("--timing");
  if (!arguments.has("--array")) return;
  options.array = RankSet::parse(arguments.text("--array")).value_or(RankSet());
  if (options.array.empty()) {
    fail("--array needs indices such as 1-100 or 3,7-9, not '{}'",
         printable(arguments.text("--array")));
  }
}

int run(const Arguments& arguments) {
  return run_job(read_run_options(arguments));
}

}  // namespace

RunOptions read_run_options(const Arguments& arguments) {
  const std::vector<Arguments> parts = split_programs(arguments);
  const Arguments whole = Arguments::merge(parts);
  RunOptions options{.hosts = read_host_options(whole)};
  options.hosts.lists.clear();  // they may be the programs' own
  for (const Arguments& part : parts) options.job.programs.push_back(read_program(part));
  assign_host_lists(parts, "--hosts", options);
  read_placement(whole, options);
  read_streams(whole, options);
  read_failure_policy(whole, options);
  read_job_options(whole, options);
  options.rendezvous = read_rendezvous_options(whole);
  return options;
}

extern constinit const Command kRunCommand{
    .name = "run",
    .operands = "PROGRAM [ARG...] [: [OPTION...] PROGRAM ...]...",
    .summary = "Start a parallel job, on this host or on many",
    .groups = kRunGroups,
    .examples =
        "convene run -n 4 ./app\n"
        "convene run -H node[1-4] --ppn 8 --label ./app input.dat\n"
        "convene run -n 1 ./server : -n 16 ./worker",
    .main = run,
    .max_operands = kAnyNumber,
    .style = Operands::end_options,
    .advice = "`convene-mpiexec` takes the flags of mpirun and mpiexec",
};

}  // namespace convene
