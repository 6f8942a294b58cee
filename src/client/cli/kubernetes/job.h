// What `convene kubernetes` was asked for, checked as far as that can be done without a cluster.
#pragma once

#include <map>
#include <optional>

#include "client/cli/options/arguments.h"
#include "config.h"

namespace convene::kubernetes {

inline constexpr Option kPodOptions[] = {
    {"--image", "IMAGE", "The image with your program; it needs no convene"},
    {"-N", "N", "Pods"},
    {"--name", "NAME", "Name the Job"},
    {"--namespace", "NAME", "Its namespace (that of kubectl)", false},
    {"--init-image", "IMAGE", "The image that brings convene"},
    {"--pull-secret", "NAME", "A Secret with which images are pulled", false},
    {"--gpus", "N", "NVIDIA GPUs for each pod"},
    {"--cpus", "N", "CPUs for each pod"},
    {"--memory", "SIZE", "Memory for each pod, such as 16Gi"},
    {"--resource", "NAME=AMOUNT", "Another resource, such as amd.com/gpu=8", false},
    {"--shm-size", "SIZE", "The most that /dev/shm may hold", false},
    {"--mount", "CLAIM:DIR", "Mount a PersistentVolumeClaim in each pod"},
    {"--user", "UID", "Run as this user, with no privileges", false},
};
inline constexpr OptionGroup kGroups[] = {{"Pods", kPodOptions}};

struct Mount {
  std::string claim;
  std::string directory;
};

inline constexpr std::string_view kLocalInitImage = "convene:" PACKAGE_VERSION;
inline constexpr std::string_view kSideEnding = "-convene";

struct Job {
  std::string name;
  std::string name_space;
  std::uint32_t hosts = 0;  // -N
  std::uint32_t pods = 0;   // those and the spares
  std::string image;
  std::string init_image;
  std::vector<std::string> pull_secrets;
  std::map<std::string, std::string> resources;  // of each pod
  std::string shm_size;
  std::vector<Mount> mounts;
  std::optional<std::uint32_t> user;
  std::uint32_t replacements = 0;  // how many pods may fail before the Job does
  Millis grace = 0;
  std::vector<std::string> run_words;  // the options and programs for `convene run`

  // Of the Secret and the Service. `kubectl apply` would take over any that the user has by the
  // Job's own name.
  std::string side_name() const { return name + std::string(kSideEnding); }
};

// `line` has the options above, and those of `run`, which is the command `convene run`.
Job read_job(const Arguments& line, const Command& run);

}  // namespace convene::kubernetes
