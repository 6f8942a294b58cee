// convene doctor: say whether a job could start, and how to mend what would stop it.
#include "client/cli/commands/run.h"
#include "client/cli/doctor/checkup.h"
#include "client/cli/plan/host_options.h"
#include "client/display/console.h"

namespace convene {
namespace {

constexpr Option kDoctorOptions[] = {
    {"--timeout", "S", "How long to wait for each host (30)", false},
    kJsonOption,
};
constexpr OptionGroup kDoctorGroups[] = {kHostGroup, {"Checks", kDoctorOptions}};

int examine(const Arguments& arguments) {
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
