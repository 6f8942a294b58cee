#include "client/cli/plan/host_options.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/this_process.h"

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

void read_ports_of_site(HostOptions& options) try {
  const std::string range = variable_or("MPIEXEC_PORT_RANGE");
  if (!range.empty()) read_port_range(range, options);
} catch (const Error& error) {
  fail("$MPIEXEC_PORT_RANGE: {}", error.what());
}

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
  for (const std::string& list : arguments.all("--interface")) {
    for (const std::string_view name : split(list, ',')) options.interfaces.emplace_back(name);
  }
  if (arguments.has("--ports")) {
    read_port_range(arguments.text("--ports"), options);
  } else {
    read_ports_of_site(options);
  }
  options.dead_after = arguments.duration("--dead-after", options.dead_after);
  if (arguments.has("--dead-after")) options.patience = 0;
  if (options.dead_after == 0) fail("--dead-after must be more than 0");
  return options;
}

void read_port_range(std::string_view text, HostOptions& options) {
  const std::size_t mark = text.find_first_of("-:");
  options.first_port = parse_number<std::uint16_t>(text.substr(0, mark)).value_or(0);
  options.last_port = parse_number<std::uint16_t>(text.substr(mark + 1)).value_or(0);
  if (options.first_port == 0 || options.last_port < options.first_port)
    fail("'{}' is not a range of ports, such as 20000-20099", printable(text));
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
