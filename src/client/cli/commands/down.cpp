// convene down: end a pool and its jobs.
#include "client/cli/options/arguments.h"
#include "client/cli/tree/discovery.h"

namespace convene {
namespace {

int down(const Arguments& arguments) {
  const FoundTree pool = require_pool(arguments.operand(0, pool_of_environment()));
  pool.control->send(wire::Close{});
  try {
    for (;;) pool.control->receive(kForever);
  } catch (const DaemonLost&) {
    if (!pool.control->has_hung_up()) throw;
  }
  return 0;
}

}  // namespace

extern constinit const Command kDownCommand{
    .name = "down",
    .operands = "[NAME]",
    .summary = "Stop a pool, ending its jobs",
    .examples = "convene wait --all; convene down",
    .main = down,
    .max_operands = 1,
    .advice = "the pool's name needs no option: `convene down NAME`",
};

}  // namespace convene
