#include "client/cli/tree/inquiry.h"

#include "client/display/console.h"
#include "common/base/listing.h"
#include "common/base/text.h"

namespace convene {

RankSet reachable(const wire::TreeState& tree, const HostSet& hosts) {
  RankSet up;
  for (const HostIndex host : hosts) {
    if (tree.hosts.at(host).state == wire::HostState::up) up.add(host);
  }
  return up;
}

std::string host_names(const wire::TreeState& tree, const HostSet& hosts) {
  return name_some(hosts, [&](HostIndex host) { return printable(tree.hosts.at(host).name); });
}

Json host_names_json(const wire::TreeState& tree, const HostSet& hosts) {
  return Json::array(hosts, [&](HostIndex host) { return tree.hosts.at(host).name; });
}

void warn_of_silence(const wire::TreeState& tree, const HostSet& hosts) {
  if (hosts.empty()) return;
  say(fmt::format("{} {} silent", host_names(tree, hosts), hosts.size() == 1 ? "is" : "are"));
}

}  // namespace convene
