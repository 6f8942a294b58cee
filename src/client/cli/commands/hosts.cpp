// convene hosts, grow and drain: see and change which hosts a pool has.
#include <set>

#include "client/cli/plan/pool.h"
#include "client/cli/tree/discovery.h"
#include "client/display/console.h"
#include "client/display/json.h"
#include "client/display/screen.h"
#include "common/base/listing.h"

namespace convene {
namespace {

FoundTree pool_named_in(const Arguments& arguments) {
  const std::string name = arguments.operand(0, pool_of_environment());
  std::optional<FoundTree> pool = find_pool(name, Reach::any_host);
  return pool ? std::move(*pool) : require_pool(name);
}

std::vector<ListedHost> hosts_named_in(const Arguments& arguments) {
  HostOptions options{.lists = arguments.all("--hosts")};
  for (const std::string& path : arguments.all("--hostfile")) options.file.add_file(path);
  std::vector<ListedHost> hosts = read_listed_hosts(options).hosts();
  if (hosts.empty()) fail("name the hosts with -H or --hostfile");
  return hosts;
}

// The root's daemon stays even when its host has been drained.
bool has_left(const wire::TreeState& pool, HostIndex index) {
  const wire::HostSummary& host = pool.hosts[index];
  return host.drained &&
         (host.state == wire::HostState::lost || (index == kRootHost && host.busy == 0));
}

int list_hosts(const Arguments& arguments) {
  const wire::TreeState pool = pool_named_in(arguments).state;
  Json list = Json::array();
  Table table({"HOST", "STATE", ">SLOTS", ">FREE"});
  for (HostIndex index = 0; index < pool.hosts.size(); ++index) {
    const wire::HostSummary& host = pool.hosts[index];
    if (host.slots == 0 || has_left(pool, index)) continue;
    const bool is_open = host.state == wire::HostState::up && !host.drained;
    const char* state = is_open                               ? "up"
                        : host.drained                        ? "draining"
                        : host.state == wire::HostState::lost ? "lost"
                                                              : "starting";
    const std::uint32_t free = is_open ? host.slots - std::min(host.slots, host.busy) : 0;
    list.push(Json::object({{"name", host.name},
                            {"state", state},
                            {"slots", host.slots},
                            {"free", free},
                            {"problem", Json::or_null(host.problem)}}));
    table.add({host.name, state, std::to_string(host.slots), std::to_string(free)},
              host.problem.substr(0, host.problem.find('\n')));
  }
  print(arguments.has("--json") ? list.dump() : table.render(Screen::of_standard_output()));
  return 0;
}

int grow(const Arguments& arguments) {
  const std::vector<ListedHost> listed = hosts_named_in(arguments);
  const std::uint32_t slots = arguments.number("--ppn", 0, 1, limits::kRanks);
  FoundTree pool = pool_named_in(arguments);
  wire::Grow order;
  for (const ListedHost& host : listed) {
    if (host.slots == 0U) continue;
    const std::optional<HostIndex> known = find_pool_host(pool.state, host.name);
    order.hosts.push_back({known ? pool.state.hosts[*known].name : host.name, host.user,
                           slots > 0 ? slots : host.slots.value_or(0)});
  }
  wire::TreeState state = pool.control->call<wire::TreeState>(order, kForever).value();
  std::set<std::string> problems;
  HostSet uncounted;
  for (const wire::Host& asked : order.hosts) {
    const HostIndex index = find_pool_host(state, asked.name).value();
    const wire::HostSummary& host = state.hosts[index];
    if (host.state != wire::HostState::up) problems.insert(host.problem);
    if (host.state == wire::HostState::up && host.slots == 0) uncounted.add(index);
  }
  for (const std::string& problem : problems) say(problem);
  try {
    if (state.slot_per_gpu && !uncounted.empty())
      state = give_each_gpu_a_slot(*pool.control, state, uncounted);
  } catch (const Error&) {
    pool.control->call<wire::TreeState>(wire::Drain{uncounted}, kForever);
    throw;
  }
  print(fmt::format("pool {} has {}\n", printable(state.pool), describe_capacity(state)));
  return problems.empty() ? 0 : wire::kOwnFailureStatus;
}

int drain(const Arguments& arguments) {
  const std::vector<ListedHost> listed = hosts_named_in(arguments);
  const FoundTree pool = pool_named_in(arguments);
  wire::Drain order;
  for (const ListedHost& host : listed) {
    const std::optional<HostIndex> known = find_pool_host(pool.state, host.name);
    if (!known) fail("{} is not in pool {}", host.name, printable(pool.state.pool));
    order.hosts.add(*known);
  }
  const wire::TreeState state = pool.control->call<wire::TreeState>(order, kForever).value();
  std::vector<std::string> busy;
  for (const HostIndex host : order.hosts) {
    if (state.hosts[host].busy > 0) busy.push_back(state.hosts[host].name);
  }
  print(fmt::format("pool {} has {}{}\n", printable(state.pool), describe_capacity(state),
                    busy.empty() ? "" : "; jobs still run on " + name_some(busy)));
  return 0;
}

constexpr Option kGrowOptions[] = {
    kHostOptions[0],
    kHostOptions[1],
    {"--ppn", "N", "Slots per host (as the other hosts have)"},
};
constexpr OptionGroup kGrowGroups[] = {{"Options", kGrowOptions}};
constexpr OptionGroup kDrainGroups[] = {{"Options", std::span(kGrowOptions).first(2)}};

}  // namespace

extern constinit const Command kHostsCommand{
    .name = "hosts",
    .operands = "[POOL]",
    .summary = "List a pool's hosts, and their free slots",
    .groups = kOnlyJsonOption,
    .examples = "convene hosts\nconvene hosts --json sweeps",
    .main = list_hosts,
    .max_operands = 1,
};

extern constinit const Command kGrowCommand{
    .name = "grow",
    .operands = "[POOL]",
    .summary = "Add hosts to a pool",
    .groups = kGrowGroups,
    .examples = "convene grow -H node[5-8]",
    .main = grow,
    .max_operands = 1,
};

extern constinit const Command kDrainCommand{
    .name = "drain",
    .operands = "[POOL]",
    .summary = "Let hosts finish their jobs and leave a pool",
    .groups = kDrainGroups,
    .examples = "convene drain -H node3",
    .main = drain,
    .max_operands = 1,
};

}  // namespace convene
