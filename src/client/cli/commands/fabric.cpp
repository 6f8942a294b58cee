// convene fabric check and bench: from their words to a plan, and a job of convene-traffic.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "client/cli/launch/run_job.h"
#include "client/cli/plan/host_options.h"
#include "client/display/screen.h"
#include "client/display/terminal.h"
#include "client/traffic/options.h"
#include "client/traffic/quantities.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "config.h"

namespace convene {
namespace {

using traffic::Format;
using traffic::Plan;

constexpr Option kCheckOptions[] = {
    {"--min-bandwidth", "RATE", "Fail a link below this, such as 90Gbit/s"},
    {"--max-latency", "TIME", "Fail a round trip above this, such as 5us"},
    {"--outlier", "FACTOR|off", "Fail a link this far from the median (1.5)"},
    {"--pair-timeout", "S", "Silence after which a link is dead (3)", false},
};
constexpr Option kTrafficOptions[] = {
    {"--op", "OP[:WEIGHT],...", "put, get, send, rpc, fetch-add, compare-swap"},
    {"--pattern", "NAME,...", "pair both pingpong ring incast alltoall random"},
    {"--flow", "FROM:TO,...", "Flows between these hosts", false},
    {"--size", "BYTES,...", "Such as 4096, 4k or a sweep 8..1MiB (64k)"},
    {"--depth", "N,...", "Operations in flight in each flow (16)"},
    {"--rate", "RATE", "Open loop: 10k (a second) or 100MB/s per flow"},
    {"--gaps", "fixed|poisson", "The spacing of an open loop (fixed)", false},
    {"--duration", "S", "How long each step is measured (1)"},
    {"--count", "N", "Instead: operations in each flow and step", false},
    {"--warmup", "S", "Unmeasured traffic before each step (0.2)", false},
    {"--seed", "N", "For mixes, random targets and gaps (1)", false},
    {"--ppn", "N", "Followers on each host (1)", false},
    {"--pair-timeout", "S", "Silence after which a link is dead (10)", false},
};
constexpr Option kResultOptions[] = {
    {"--by-flow", "", "Add a row for each flow"},
    {"--csv", "", "Print CSV"},
    {"--plot", "FILE", "Draw the sweep as SVG"},
};
constexpr Option kCommonOptions[] = {
    kJsonOption,
    {"--device", "NAME", "Use only this device, such as mlx5_0:1"},
    {"--transports", "NAME,...", "Use only these, named as in UCX_TLS", false},
    {"--poll", "", "Never sleep: needs two cores for each follower", false},
    {"--quorum", "N", "Go on if at least N followers join (all)", false},
    {"--join-timeout", "S", "How long to wait for them (30)", false},
    {"--live", "", "Log progress even without a terminal", false},
};
constexpr OptionGroup kCheckGroups[] = {
    kHostGroup, {"Thresholds", kCheckOptions}, {"General", kCommonOptions}};
constexpr OptionGroup kBenchGroups[] = {kHostGroup,
                                        {"Traffic", kTrafficOptions},
                                        {"Results", kResultOptions},
                                        {"General", kCommonOptions}};

// Gives `take` each value of the option, and puts the option's name in front of what it throws.
template <class Take>
void for_each(const Arguments& arguments, std::string_view option, Take take) {
  try {
    for (const std::string& value : arguments.all(option)) take(value);
  } catch (const Error& error) {
    fail("{}: {}", option, error.what());
  }
}

template <class Value>
void read(const Arguments& arguments, std::string_view option, Value (*parse)(std::string_view),
          Value& value) {
  for_each(arguments, option, [&](std::string_view text) { value = parse(text); });
}

// `--size 8 --size 4k` is `--size 8,4k`.
template <class Item>
void read_list(const Arguments& arguments, std::string_view option,
               std::vector<Item> (*parse)(std::string_view), std::vector<Item>& items) {
  const std::string all = join(arguments.all(option), ",");
  for_each(arguments, option, [&](std::string_view) { items = parse(all); });
}

Millis positive_duration(const Arguments& arguments, std::string_view option, Millis otherwise) {
  constexpr Millis kLongest = Millis{30} * 24 * 3600 * 1000;
  const Millis duration = arguments.duration(option, otherwise);
  if (arguments.has(option) && (duration == 0 || duration > kLongest)) {
    fail("{} must be more than 0 and at most 30 days", option);
  }
  return duration;
}

traffic::Display read_display(const Arguments& arguments) {
  traffic::Display display;
  if (arguments.has("--json")) display.format = Format::json;
  const Screen screen = Screen::of_standard_output();
  display.colour = screen.colour;
  if (screen.columns != SIZE_MAX) display.columns = screen.columns;
  display.live_line = is_capable_terminal(STDERR_FILENO);
  display.live_log = arguments.has("--live");
  return display;
}

// Plans a follower on each host, or two if that would leave one alone, and gives their names.
std::vector<std::string> place_followers(HostOptions& hosts) {
  for (hosts.ranks_per_host = std::max(hosts.ranks_per_host, 1U);; ++hosts.ranks_per_host) {
    const std::vector<std::string> places = hosts_of_ranks(hosts);
    if (places.size() > 1) return traffic::name_followers(places);
    if (hosts.ranks_per_host > 1)
      fail("{} has room for one follower, and two are needed", places[0]);
  }
}

Plan read_plan(const Arguments& arguments, std::size_t followers, Millis pair_timeout) {
  Plan plan{.display = read_display(arguments)};
  plan.access = {.devices = arguments.text("--device"),
                 .transports = arguments.text("--transports"),
                 .pair_timeout = positive_duration(arguments, "--pair-timeout", pair_timeout),
                 .poll = arguments.has("--poll")};
  plan.quorum = arguments.number("--quorum", 0, 2, followers);
  plan.join_timeout = positive_duration(arguments, "--join-timeout", plan.join_timeout);
  return plan;
}

void read_sweep(const Arguments& arguments, const std::vector<std::string>& names,
                traffic::Sweep& sweep) {
  traffic::Workload& workload = sweep.workload;
  read_list(arguments, "--op", traffic::parse_mix, workload.mix);
  read_list(arguments, "--size", traffic::parse_sizes, sweep.sizes);
  read_list(arguments, "--depth", traffic::parse_depths, sweep.depths);
  read(arguments, "--rate", traffic::parse_rate, workload.rate);
  read(arguments, "--count", traffic::parse_count, workload.count);
  for_each(arguments, "--pattern",
           [&](std::string_view text) { traffic::add_patterns(text, workload.patterns); });
  for_each(arguments, "--flow",
           [&](std::string_view text) { traffic::add_listed_flows(text, names, workload); });
  workload.poisson = arguments.choice("--gaps") == "poisson";
  workload.duration = positive_duration(arguments, "--duration", 0);
  workload.seed = arguments.number("--seed", workload.seed, 0);
  sweep.warmup = arguments.duration("--warmup", sweep.warmup);
  traffic::complete(sweep);
}

// Finds out now, and not after the sweep, whether the plot can be written. An old one is kept.
void check_writable(const std::string& path) {
  const bool is_new = access(path.c_str(), F_OK) != 0;
  if (!Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666))) {
    fail_errno(fmt::format("cannot write '{}'", printable(path)));
  }
  if (is_new) unlink(path.c_str());
}

int launch(const Arguments& arguments, const HostOptions& hosts, Plan plan) {
#ifndef HAVE_UCX
  fail(
      "`convene fabric` needs UCX, and this convene was built without it\n"
      "install UCX 1.13 or later (Debian: libucx-dev) and configure with --with-ucx");
#endif
  plan.dead_after = hosts.dead_after;
  const std::string program = path_of_program(kTrafficProgram);
  std::vector<std::string> follower = arguments.words();  // only for `convene ps` to show
  follower.insert(follower.begin(), program);
  RunOptions options{.hosts = hosts};
  options.job = {.name = plan.is_check ? "fabric-check" : "fabric-bench",
                 .programs = {{.argv = follower, .directory = "/"}},
                 .torch = false,
                 .keep_going = true};
  options.leader = {
      {.argv = {program},
       .env = {fmt::format("{}={}", traffic::kPlanVariable, to_hex(wire::encode(plan)))}},
      plan.is_check ? "the check could not test every link"
                    : "the benchmark failed, or did not run to its end"};
  return run_job(std::move(options));
}

int check(const Arguments& arguments) {
  HostOptions hosts = read_host_options(arguments);
  Plan plan = read_plan(arguments, place_followers(hosts).size(), 3000);
  plan.is_check = true;
  traffic::Thresholds& thresholds = plan.thresholds;
  read(arguments, "--min-bandwidth", traffic::parse_mb_per_s, thresholds.min_mb_per_s);
  read(arguments, "--max-latency", traffic::parse_latency_us, thresholds.max_latency_us);
  read(arguments, "--outlier", traffic::parse_factor, thresholds.outlier_factor);
  return launch(arguments, hosts, plan);
}

int bench(const Arguments& arguments) {
  HostOptions hosts = read_host_options(arguments);
  hosts.ranks_per_host = arguments.number("--ppn", 1, 1, 1024);
  const std::vector<std::string> names = place_followers(hosts);
  Plan plan = read_plan(arguments, names.size(), 10000);
  read_sweep(arguments, names, plan.sweep);
  if (arguments.has("--csv")) {
    if (arguments.has("--json")) fail("give --json or --csv, not both");
    plan.display.format = Format::csv;
  }
  plan.display.by_flow = arguments.has("--by-flow");
  plan.display.plot = arguments.text("--plot");
  for_each(arguments, "--plot", check_writable);
  return launch(arguments, hosts, plan);
}

}  // namespace

extern constinit const Command kFabricCheckCommand{
    .name = "fabric check",
    .summary = "Test every pair of hosts, and name the bad ones",
    .groups = kCheckGroups,
    .examples =
        "convene fabric check -H node[1-16]\n"
        "convene fabric check --min-bandwidth 90Gbit/s && convene run ./app",
    .main = check,
};

extern constinit const Command kFabricBenchCommand{
    .name = "fabric bench",
    .summary = "Generate traffic between hosts and measure it",
    .groups = kBenchGroups,
    .examples =
        "convene fabric bench -H a,b --op put --size 8..1MiB --plot put.svg\n"
        "convene fabric bench -H node[1-8] --pattern incast --op rpc --rate 10k",
    .main = bench,
};

}  // namespace convene
