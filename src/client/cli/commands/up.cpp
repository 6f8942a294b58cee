// convene up: leave a tree of daemons standing.
#include "client/cli/plan/plan.h"
#include "client/cli/plan/pool.h"
#include "client/cli/tree/discovery.h"
#include "client/cli/tree/pool_claim.h"
#include "client/cli/tree/state_directory.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

// So flat that a lost host takes no others with it.
constexpr std::uint32_t kPoolFanout = 256;
constexpr std::size_t kLongestName = 64;

constexpr Option kUpOptions[] = {
    {"--name", "NAME", "Name the pool (default)"},
    {"--ppn", "N|gpu", "Slots per host, or one per GPU (one per CPU)"},
};
constexpr OptionGroup kUpGroups[] = {{"The pool", kUpOptions}, kHostGroup};

void check_name_is_free(const std::string& name, std::string_view own_tree = {}) {
  for (const FoundTree& tree : Survey({false}).trees) {
    if (tree.state.pool != name || tree.state.id == own_tree) continue;
    fail("pool {} is already up\n`convene down {}` stops it", name, shell_quote(name));
  }
}

int up(const Arguments& arguments) {
  const std::string name = arguments.text("--name", pool_of_environment());
  if (name.size() > kLongestName || printable(name) != name) {
    fail("a pool's name is at most {} printable characters", kLongestName);
  }
  HostOptions hosts = read_host_options(arguments);
  const bool slot_per_gpu = arguments.text("--ppn") == "gpu";
  if (!slot_per_gpu) hosts.ranks_per_host = arguments.number("--ppn", 0, 1, limits::kRanks);
  if (hosts.fanout == 0) hosts.fanout = kPoolFanout;
  wire::TreeSpec spec = plan_tree(hosts);
  spec.pool = name;
  const Fd claim = claim_pool_name(name);
  check_name_is_free(name);

  Control control(spec, /*stays=*/true);
  wire::TreeState state = control.await_tree();
  HostSet chosen;
  for (HostIndex host = 0; host < spec.hosts.size(); ++host) {
    if (spec.hosts[host].slots > 0) chosen.add(host);
  }
  if (slot_per_gpu) state = give_each_gpu_a_slot(control, state, chosen);
  check_name_is_free(name, state.id);  // one from another host may have arrived meanwhile
  do_unless_it_hangs([entry = describe_own_tree(state.id, name, "", control.root_pid())] {
    register_tree(entry);
  });
  control.release_tree();
  print(fmt::format("pool {} is up: {}\n", name, describe_capacity(state)));
  return 0;
}

}  // namespace

extern constinit const Command kUpCommand{
    .name = "up",
    .summary = "Start a pool: daemons that stand ready for many jobs",
    .groups = kUpGroups,
    .examples =
        "convene up -H node[1-4]\n"
        "convene run --pool default -n 8 ./app\n"
        "convene down",
    .main = up,
};

}  // namespace convene
