#include "client/cli/plan/host_options.h"

#include <algorithm>

#include "common/base/error.h"

namespace convene {
namespace {

// With both, the list picks from the file, as it does for Open MPI.
HostList pick_from(const HostList& file, const HostList& list) {
  HostList picked;
  for (ListedHost& host : list.hosts()) {
    const ListedHost* known = file.find(host.name);
    if (known == nullptr) fail("--hosts picks from the hostfile, but {} is not in it", host.name);
    host.name = known->name;
    if (!host.slots) host.slots = known->slots;
    if (host.user.empty()) host.user = known->user;
    if (known->max_slots) host.slots = std::min(host.slots, known->max_slots);
    host.max_slots = known->max_slots;
    picked.add(std::move(host));
  }
  return picked;
}

}  // namespace

HostOptions read_host_options(const Arguments& arguments) {
  HostOptions options;
  options.lists = arguments.all("--hosts");
  for (const std::string& path : arguments.all("--hostfile")) options.file.add_file(path);
  for (const std::string& list : arguments.all("--exclude")) {
    if (!list.empty()) options.excluded.add_list(list);  // a script's "$BAD_HOSTS" may be empty
  }
  options.host_count = arguments.number("-N");
  options.launcher = arguments.choice("--launcher", options.launcher);
  options.rsh = arguments.text("--rsh");
  options.fanout = arguments.number("--fanout");
  options.dead_after = arguments.duration("--dead-after", options.dead_after);
  if (arguments.has("--dead-after")) options.patience = 0;
  if (options.dead_after == 0) fail("--dead-after must be more than 0");
  return options;
}

HostList read_host_lists(const std::vector<std::string>& lists) {
  HostList hosts;
  for (const std::string& list : lists) hosts.add_list(list);
  return hosts;
}

HostList read_listed_hosts(const HostOptions& options) {
  HostList list = read_host_lists(options.lists);
  if (options.file.empty()) return list;
  return list.empty() ? options.file : pick_from(options.file, list);
}

}  // namespace convene
