// convene kubernetes: prints the manifests that run a job. See docs/reference/kubernetes.md.

#include <algorithm>

#include "client/cli/kubernetes/manifests.h"
#include "client/cli/options/help.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {

extern const Command kRunCommand;

namespace {

void warn_of_second_launcher(std::string_view program) {
  constexpr std::string_view kLaunchers[] = {"torchrun",       "mpirun",     "mpiexec",
                                             "deepspeed",      "accelerate", "convene-torchrun",
                                             "convene-mpiexec"};
  if (std::ranges::count(kLaunchers, base_name(program)) == 0) return;
  say(
      fmt::format("each pod would run its own {0}, and these would not form one job\n"
                  "leave out {0}, as in: --ppn 8 python train.py",
                  base_name(program)));
}

int print_manifests(const Arguments& arguments) {
  std::vector<OptionGroup> groups{kubernetes::kGroups[0]};
  groups.insert(groups.end(), kRunCommand.groups.begin(), kRunCommand.groups.end());
  const Command with_run_options{
      .name = "kubernetes", .groups = groups, .style = Operands::end_options};
  const Arguments line(with_run_options, arguments.operands());
  if (line.has("--help") || line.has("--help-all")) {
    print(help_of(arguments.command(), line.has("--help-all")));
    return 0;
  }
  const kubernetes::Job job = kubernetes::read_job(line, kRunCommand);
  print(kubernetes::manifests_of(job, to_hex(random_bytes(32))));
  if (job.hosts > 1) warn_of_second_launcher(line.operands().front());
  if (job.init_image == kubernetes::kLocalInitImage && !line.has("--init-image")) {
    say(
        fmt::format("the pods need the init image {}, which no registry has\n"
                    "build it from contrib/Containerfile, and name it with CONVENE_INIT_IMAGE",
                    job.init_image));
  }
  return 0;
}

}  // namespace

extern constinit const Command kKubernetesCommand{
    .name = "kubernetes",
    .operands = "[RUN-OPTION...] PROGRAM [ARG...]",
    .summary = "Print the manifests that run a job on Kubernetes",
    .groups = kubernetes::kGroups,
    .examples =
        "convene kubernetes --image app:1 -N 4 --cpus 8 ./app | kubectl apply -f -\n"
        "convene kubernetes --image ml:1 -N 2 --gpus 8 --ppn gpu python train.py",
    .main = print_manifests,
    .max_operands = kAnyNumber,
    .style = Operands::raw,
};

}  // namespace convene
