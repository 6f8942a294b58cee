// convene exec and convene debug: a command beside one rank.
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/launch/remote_command.h"
#include "client/cli/options/arguments.h"
#include "common/base/text.h"

namespace convene {
namespace {

int run_beside_rank(const Arguments& arguments, wire::ExecStart command) {
  const Subject subject = require_subject(arguments.operand(0));
  subject.require_live();
  const wire::JobSummary& job = *subject.live;
  if (job.placement.empty()) fail("{} has no ranks yet", title_of(job));
  const std::optional<Rank> rank = parse_number<Rank>(arguments.operand(1));
  if (!rank || *rank >= job.placement.size()) {
    fail("{} has no rank '{}': it has {}", title_of(job), excerpt(arguments.operand(1)),
         RankSet::span(0, job.placement.size()).describe());
  }
  return run_remote_command(*subject.tree, job, *rank, std::move(command));
}

int exec_command(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands();
  const std::size_t first = words.size() > 2 && words[2] == "--" ? 3 : 2;
  if (words.size() <= first)
    fail("give a job, a rank and a command\nfor example: convene exec halo 3 bash");
  return run_beside_rank(arguments,
                         {{words.begin() + static_cast<std::ptrdiff_t>(first), words.end()}});
}

int debug_rank(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands();
  if (words.size() < 2) fail("give a job and a rank\nfor example: convene debug halo 3");
  wire::ExecStart gdb{{"gdb", "-q"}, /*is_debugger=*/true};
  gdb.argv.insert(gdb.argv.end(), words.begin() + 2, words.end());
  gdb.argv.emplace_back("-p");
  return run_beside_rank(arguments, std::move(gdb));
}

}  // namespace

extern constinit const Command kExecCommand{
    .name = "exec",
    .operands = "JOB RANK COMMAND...",
    .summary = "Run a command beside a rank, on its host",
    .examples = "convene exec halo 3 bash\nconvene exec halo 3 sh -c 'ls -l /proc/$CONVENE_PID/fd'",
    .main = exec_command,
    .max_operands = kAnyNumber,
    .style = Operands::end_options,
};

extern constinit const Command kDebugCommand{
    .name = "debug",
    .operands = "JOB RANK [GDB-OPTION...]",
    .summary = "Attach gdb to a rank",
    .examples = "convene debug halo 3\nconvene debug halo 3 -batch -ex 'backtrace full'",
    .main = debug_rank,
    .max_operands = kAnyNumber,
    .style = Operands::end_options,
};

}  // namespace convene
