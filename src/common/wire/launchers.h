// The ways to start daemons, and the facts about each that other parts need. The starting itself is
// behind daemon/net/daemon_starter.h.
#pragma once

#include <string_view>

namespace convene::wire {

struct LauncherTraits {
  std::string_view name;  // as in TreeSpec and --launcher
  // What runs a command on another host. Empty if convene cannot, and then the client gets a
  // Bootstrap to pass to the daemons.
  std::string_view remote_command;
  // The daemons run in a step of the scheduler's job. The scheduler signals their ranks and chooses
  // their CPUs, and the root's host takes part through a second daemon, inside the step.
  bool is_job_step = false;
  // The user's command is started on every host, so ranks take the environment and the directory
  // of their own host's copy.
  bool has_copy_on_each_host = false;
};

inline constexpr LauncherTraits kSshLauncher{.name = "ssh", .remote_command = "ssh"};
inline constexpr LauncherTraits kSlurmLauncher{
    .name = "slurm", .remote_command = "srun", .is_job_step = true};
inline constexpr LauncherTraits kManualLauncher{.name = "manual"};
inline constexpr LauncherTraits kRendezvousLauncher{.name = "rendezvous",
                                                    .has_copy_on_each_host = true};

// An unknown launcher has no name and no traits.
constexpr LauncherTraits launcher_traits(std::string_view name) {
  constexpr LauncherTraits kAll[] = {kSshLauncher, kSlurmLauncher, kManualLauncher,
                                     kRendezvousLauncher};
  for (const LauncherTraits& traits : kAll) {
    if (traits.name == name) return traits;
  }
  return {};
}

}  // namespace convene::wire
