// convene doctor: say whether a job could start, and how to mend what would stop it.
#include "client/cli/doctor/checkup.h"
#include "client/cli/plan/host_options.h"
#include "client/cli/plan/plan.h"
#include "client/display/console.h"

namespace convene {
namespace {

constexpr Option kDoctorOptions[] = {
    {"--timeout", "S", "How long to wait for each host (30)", false},
    kJsonOption,
};
constexpr OptionGroup kDoctorGroups[] = {kHostGroup, {"Checks", kDoctorOptions}};

int examine(const Arguments& arguments) {
  const auto reports =
      doctor::check_up(plan_tree(read_host_options(arguments)), arguments.operand(0),
                       arguments.duration("--timeout", 30000));
  print(arguments.has("--json") ? doctor::as_json(reports) : doctor::as_text(reports));
  return doctor::count_problems(reports) == 0 ? 0 : 1;
}

}  // namespace

extern constinit const Command kDoctorCommand{
    .name = "doctor",
    .operands = "[PROGRAM]",
    .summary = "Check that hosts can run jobs, and say how to mend them",
    .groups = kDoctorGroups,
    .examples = "convene doctor -H node[1-4] ./app",
    .main = examine,
    .max_operands = 1,
};

}  // namespace convene
