#include "client/cli/state/inquiry.h"

#include "client/cli/console.h"
#include "common/base/text.h"

namespace convene {

RankSet reachable(const wire::TreeState& tree, const RankSet& hosts) {
  RankSet up;
  for (const HostIndex host : hosts) {
    if (tree.hosts.at(host).state == wire::HostState::up) up.add(host);
  }
  return up;
}

std::string host_names(const wire::TreeState& tree, const RankSet& hosts) {
  constexpr std::size_t kNamed = 3;
  std::vector<std::string> names;
  for (const HostIndex host : hosts) {
    if (names.size() == kNamed) {
      return fmt::format("{} and {} more", join(names, ", "), hosts.size() - kNamed);
    }
    names.push_back(printable(tree.hosts.at(host).name));
  }
  return join(names, ", ");
}

Json host_names_json(const wire::TreeState& tree, const RankSet& hosts) {
  return Json::array(hosts, [&](HostIndex host) { return tree.hosts.at(host).name; });
}

void warn_of_silence(const wire::TreeState& tree, const RankSet& hosts) {
  if (hosts.empty()) return;
  say(fmt::format("{} {} silent", host_names(tree, hosts), hosts.size() == 1 ? "is" : "are"));
}

}  // namespace convene
