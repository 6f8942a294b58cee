#include "client/cli/kubernetes/job.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/kubernetes/names.h"
#include "client/cli/launch/placement_options.h"
#include "client/cli/launch/stream_options.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/this_process.h"

namespace convene::kubernetes {
namespace {

constexpr std::uint32_t kMostPods = 100000;  // of an Indexed Job
constexpr std::pair<std::string_view, std::string_view> kRefusedOptions[] = {
    {"--hosts --hostfile --exclude --rankfile",
     "Kubernetes chooses the hosts, and -N says how many"},
    {"--launcher --rsh --rendezvous --host-index --secret-file", "the manifests arrange the start"},
    {"--pool --detach", "the Job runs by itself once it is applied"},
    {"--array", "print a Job for each index instead"},
    {"--dry-run --json", "this command only prints; try `kubectl apply --dry-run=server -f -`"},
    {"--ship", "put the files in the image, or in a claim that --mount names"}};

const Option* find_in(std::span<const OptionGroup> groups, std::string_view name) {
  for (const Option* option : options_in(groups)) {
    if (option->name() == name) return option;
  }
  return nullptr;
}

// The options of every program of the line, since those after a ':' count as well.
Arguments with_later_programs(const Arguments& line, const Command& run) {
  Arguments whole = line;
  for (std::vector<std::string> words = line.operands();;) {
    const auto colon = std::ranges::find(words, ":");
    if (colon == words.begin()) {
      fail("no program was given\nfor example: convene kubernetes --image app:1 -N 4 ./app");
    }
    if (colon == words.end()) return whole;
    const Arguments next(run, {colon + 1, words.end()});
    if (next.has("-N") || next.has("--name")) fail("give -N and --name before the first program");
    whole.adopt_options(next);
    words = next.operands();
  }
}

// A mistake should show now, and not in the log of a pod that has queued for an hour.
void check_run_options(const Arguments& whole, const Command& run) {
  for (const auto& [names, reason] : kRefusedOptions) {
    for (const std::string_view name : split(names, ' ')) {
      if (whole.has(name)) fail("{} has no place here: {}", name, reason);
    }
  }
  for (const OptionGroup& group : run.groups) {
    for (const Option& option : group.options) {
      if (option.value == "S") whole.duration(option.name(), 0);
      if (option.value == "N") whole.number(option.name(), 0, 0);
    }
  }
  RunOptions unused;
  read_placement(whole, unused);
  read_streams(whole, unused);
}

// What is meant for `convene run`, which is all but the options in `own`. A bare `-x NAME` takes
// its value here, where the user is.
std::vector<std::string> words_for_run(const Arguments& line, const Command& run,
                                       std::span<const OptionGroup> own) {
  const std::vector<std::string> words = line.words();
  const auto operands = words.end() - std::ssize(line.operands());
  std::vector<std::string> kept;
  for (auto word = words.begin() + 1; word != operands; ++word) {
    const Option* own_option = find_in(own, *word);
    const Option& option = own_option != nullptr ? *own_option : *find_in(run.groups, *word);
    std::string value = option.value.empty() ? "" : *++word;
    if (own_option != nullptr) continue;
    const char* here = option.name() == "-x" ? getenv(value.c_str()) : nullptr;
    if (here != nullptr && value.find('=') == SIZE_MAX) value.append("=").append(here);
    kept.emplace_back(option.name());
    if (!option.value.empty()) kept.push_back(std::move(value));
  }
  const auto colon = std::find(operands, words.end(), ":");
  kept.emplace_back("--");
  kept.insert(kept.end(), operands, colon);
  if (colon == words.end()) return kept;
  kept.emplace_back(":");
  const auto later = words_for_run(Arguments(run, {colon + 1, words.end()}), run, {});
  kept.insert(kept.end(), later.begin(), later.end());
  return kept;
}

std::string read_name(const Arguments& line) {
  // A Service's name has at most 63 characters. So has a pod's, whose ending -INDEX is shorter.
  if (line.has("--name")) return checked_job_name(line.text("--name"), 63 - kSideEnding.size());
  const std::vector<std::string>& words = line.operands();
  const auto script = std::ranges::find_if(words, [](auto& word) { return word.ends_with(".py"); });
  return make_up_job_name(script != words.end() ? *script : words[0]);
}

std::string read_size(const Arguments& line, std::string_view option) {
  std::string size = checked_amount(option, line.text(option));
  // Kubernetes takes "512m" for thousandths of a byte, and "16" for bytes.
  if (size.back() == 'm' || parse_number<std::uint16_t>(size)) {
    fail("{} needs a unit such as Mi or Gi, not '{}'", option, size);
  }
  return size;
}

std::map<std::string, std::string> read_resources(const Arguments& line) {
  std::map<std::string, std::string> resources;
  for (const std::string& entry : line.all("--resource")) {
    const std::string_view name = variable_name(entry);
    if (name == entry) fail("--resource needs NAME=AMOUNT, not '{}'", excerpt(entry));
    resources[checked_resource_name(name)] =
        checked_amount("--resource", entry.substr(name.size() + 1));
  }
  if (line.has("--gpus")) resources["nvidia.com/gpu"] = std::to_string(line.number("--gpus"));
  const bool has_devices = std::ranges::any_of(
      resources, [](const auto& resource) { return resource.first.find('/') != SIZE_MAX; });
  if (!has_devices && (line.text("--ppn") == "gpu" || line.has("--gpus-per-rank"))) {
    fail("the ranks want GPUs, but the pods ask for none\nadd --gpus N, or --resource NAME=N");
  }
  if (line.has("--cpus")) resources["cpu"] = checked_amount("--cpus", line.text("--cpus"));
  if (line.has("--memory")) resources["memory"] = read_size(line, "--memory");
  return resources;
}

std::vector<Mount> read_mounts(const Arguments& line) {
  std::vector<Mount> mounts;
  for (const std::string& entry : line.all("--mount")) {
    const std::size_t colon = entry.find(":/");
    if (colon == SIZE_MAX || entry.find(':', colon + 1) != SIZE_MAX) {
      fail("--mount needs a claim and an absolute path, as in data:/data, not '{}'",
           excerpt(entry));
    }
    Mount mount{checked_object_name("--mount", entry.substr(0, colon)), entry.substr(colon + 1)};
    if (mount.directory == "/" || mount.directory == "/dev/shm" ||
        mount.directory.starts_with("/.convene") ||
        std::ranges::count(mounts, mount.directory, &Mount::directory) > 0) {
      fail("--mount cannot use {}, where something else is mounted", excerpt(mount.directory));
    }
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

std::string read_init_image(const Arguments& line) {
  if (line.has("--init-image")) return checked_image("--init-image", line.text("--init-image"));
  const std::string image = variable_or("CONVENE_INIT_IMAGE");
  if (image.empty()) return std::string(kLocalInitImage);
  return checked_image("CONVENE_INIT_IMAGE", image);
}

// A pod may have to wait for a node and for its image, which takes far longer than a login.
void allow_for_slow_pods(const Arguments& whole, std::vector<std::string>& words) {
  if (!whole.has("--rendezvous-wait")) words.insert(words.begin(), {"--rendezvous-wait", "30m"});
  if (whole.has("--min-hosts") && !whole.has("--last-call")) {
    words.insert(words.begin(), {"--last-call", "2m"});
  }
  if (whole.number("--max-restarts", 0, 0) > 0 && !whole.has("--host-wait")) {
    words.insert(words.begin(), {"--host-wait", "10m"});
  }
}

}  // namespace

Job read_job(const Arguments& line, const Command& run) {
  const Arguments whole = with_later_programs(line, run);
  if (!line.has("--image")) fail("--image must name the image that holds the program");
  if (!line.has("-N")) fail("-N must say how many pods to start");
  check_run_options(whole, run);
  const std::uint32_t hosts = line.number("-N", 0, 1, kMostPods);
  const std::uint32_t spares = whole.number("--spares", 0, 0, kMostPods - hosts);
  if (whole.number("--min-hosts") > hosts) fail("--min-hosts cannot be more than -N");
  Job job{.hosts = hosts,
          .pods = hosts + spares,
          .image = checked_image("--image", line.text("--image")),
          .init_image = read_init_image(line),
          .resources = read_resources(whole),
          .mounts = read_mounts(line),
          .replacements = whole.number("--max-restarts", 0, 0, kMostPods) + spares,
          .grace = whole.duration("--grace", wire::JobSpec().grace),
          .run_words = words_for_run(line, run, kGroups)};
  job.name = read_name(line);
  if (line.has("--namespace")) job.name_space = checked_namespace(line.text("--namespace"));
  for (const std::string& name : line.all("--pull-secret")) {
    job.pull_secrets.push_back(checked_object_name("--pull-secret", name));
  }
  if (line.has("--shm-size")) job.shm_size = read_size(line, "--shm-size");
  if (line.has("--user")) job.user = line.number("--user", 0, 1, INT32_MAX);
  allow_for_slow_pods(whole, job.run_words);
  return job;
}

}  // namespace convene::kubernetes
