// convene doctor: say whether a job could start, and how to mend what would stop it.
#include <algorithm>

#include "client/cli/commands/run.h"
#include "client/cli/doctor/checkup.h"
#include "client/cli/plan/host_options.h"
#include "client/display/console.h"
#include "common/base/error.h"

namespace convene {
namespace {

constexpr Option kDoctorOptions[] = {
    {"--timeout", "S", "How long to wait for each host (30)", false},
    kJsonOption,
};
constexpr OptionGroup kDoctorGroups[] = {kHostGroup, {"Checks", kDoctorOptions}};

// As for the other commands, `convene doctor ./app -H a,b --json` has options after its operand.
// That holds only if nothing else follows the program, since run's words end their options there.
Arguments with_trailing_options(const Arguments& given) try {
  static constexpr Command kOneOperand{.groups = kDoctorGroups, .max_operands = 1};
  Arguments trailing(kOneOperand, given.operands());
  const auto telling = {"--json", "--timeout", "--hosts", "--hostfile"};
  if (std::ranges::none_of(telling, [&](const char* name) { return trailing.has(name); }))
    return given;
  trailing.adopt_options(given);
  return trailing;
} catch (const Error&) {
  return given;
}

int examine(const Arguments& given) {
  const Arguments arguments = with_trailing_options(given);
  const RunOptions options = arguments.operands().empty()
                                 ? RunOptions{.hosts = read_host_options(arguments)}
                                 : read_run_options(arguments);
  const auto reports = doctor::check_up(options, arguments.duration("--timeout", 30000));
  print(arguments.has("--json") ? doctor::as_json(reports) : doctor::as_text(reports));
  return doctor::count_problems(reports) == 0 ? 0 : 1;
}

}  // namespace

extern constinit const Command kDoctorCommand{
    .name = "doctor",
    .operands = "[OPTION OF RUN...] [PROGRAM [ARG...]]",
    .summary = "Check that hosts can run jobs, and say how to mend them",
    .groups = kDoctorGroups,
    .examples =
        "convene doctor -H node[1-4] ./app\n"
        "convene doctor -H a,b --ppn 8 python train.py",
    .main = examine,
    .max_operands = kAnyNumber,
    .style = Operands::end_options,
    .accepts_options_of = &kRunCommand,
};

}  // namespace convene
