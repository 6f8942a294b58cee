// convene-torchrun: from torchrun's flags to RunOptions. See docs/reference/torchrun.md.

#include "client/cli/launch/run_job.h"
#include "client/cli/options/help.h"
#include "client/cli/torchrun/flags.h"
#include "client/cli/torchrun/hosts.h"
#include "client/cli/torchrun/logs.h"
#include "client/cli/torchrun/ranks.h"
#include "client/cli/torchrun/words.h"
#include "client/display/console.h"

namespace convene::torchrun {
namespace {

int run(const Arguments& arguments) {
  const Arguments line = read_line(arguments.operands());
  if (line.has("--help") || line.has("--help-all")) {
    print(help_of(arguments.command(), line.has("--help-all")));
    return 0;
  }
  RunOptions options{.dry_run = line.has("--dry-run")};
  options.job.programs.emplace_back();
  read_hosts(line, options);
  read_ranks(line, options);
  const Logs logs(line);
  options.output = logs.output();
  return run_job(std::move(options));
}

}  // namespace
}  // namespace convene::torchrun

namespace convene {

extern constinit const Command kTorchrunCommand{
    .name = "torchrun",
    .operands = "SCRIPT [ARG...]",
    .summary = "Start a job with the flags of torchrun",
    .groups = torchrun::kGroups,
    .examples =
        "convene-torchrun --nproc-per-node gpu train.py\n"
        "convene-torchrun --nnodes 2 --node-rank 1 --master-addr node1 train.py",
    .main = torchrun::run,
    .max_operands = kAnyNumber,
    .style = Operands::raw,
};

}  // namespace convene
