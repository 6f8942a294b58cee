#include "common/hosts/spawn_info.h"

#include <algorithm>
#include <map>
#include <span>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/host_list.h"
#include "common/hosts/host_names.h"

namespace convene {
namespace {

const std::map<std::string_view, std::string_view> kRefusedSpawnKeys = {
    {"ompi_prefix", "set PATH and LD_LIBRARY_PATH with the key 'env' instead"},
    {"ompi_preload_binary", "put the program where every host can read it"},
    {"ompi_preload_files", "put the files where every host can read them"},
    {"ompi_stdin_target", "spawned ranks have no standard input; have the parent send it"},
    {"mapper", "choose with the keys 'host' and 'map_by' instead"}};

// Open MPI's names for the parts of a host, and convene's.
const std::map<std::string_view, std::string_view> kSpawnLevels = {
    {"socket", "package"}, {"package", "package"}, {"numa", "numa"},
    {"l3cache", "l3"},     {"core", "core"},       {"hwthread", "hwthread"}};

// What one program's keys say of its hosts.
struct SpawnHosts {
  std::vector<ListedHost> named;
  HostList file;
};

bool is_hostfile_key(std::string_view key) {
  return key == "hostfile" || key == "add-hostfile";
}

std::uint32_t positive_count(std::string_view word) {
  const std::uint32_t count = parse_number<std::uint32_t>(word).value_or(0);
  if (count == 0 || count > limits::kRanks) fail("'{}' is not a count", excerpt(word));
  return count;
}

std::string level_named(std::string_view word) {
  const auto level = kSpawnLevels.find(word);
  if (level == kSpawnLevels.end()) {
    fail("the parts of a host are package, numa, l3cache, core and hwthread");
  }
  return std::string(level->second);
}

void apply_spawn_modifiers(std::span<const std::string_view> parts, wire::Spawn& spawn) {
  for (const std::string_view part : parts) {
    for (const std::string_view word : split(part, ',')) {
      if (word.starts_with("pe=")) {
        spawn.binding.cpus_per_rank = positive_count(word.substr(3));
      } else if (word != "oversubscribe" && word != "overload-allowed" && word != "if-supported") {
        fail("name the hosts with the key 'host' in place of '{}'", excerpt(word));
      }
    }
  }
}

// "node", "package:pe=2", "ppr:2:node:oversubscribe"
void apply_spawn_mapping(const std::string& text, wire::Spawn& spawn) {
  const std::vector<std::string_view> parts = split(text, ':');
  const bool is_per_host = parts[0] == "ppr";
  if (is_per_host) {
    if (parts.size() < 3 || (parts[2] != "node" && parts[2] != "n")) {
      fail("ranks are counted by the host here; give that count with the key 'npernode'");
    }
    spawn.ranks_per_host = positive_count(parts[1]);
  } else if (parts[0] == "node") {
    spawn.round_robin = true;
  } else if (!parts[0].empty() && parts[0] != "slot") {
    spawn.binding.map_by = level_named(parts[0]);
  }
  apply_spawn_modifiers(std::span(parts).subspan(is_per_host ? 3 : 1), spawn);
}

void apply_spawn_binding(const std::string& text, wire::Spawn& spawn) {
  const std::vector<std::string_view> parts = split(text, ':');
  spawn.binding.bind_to = parts[0] == "none" ? "none" : level_named(parts[0]);
  apply_spawn_modifiers(std::span(parts).subspan(1), spawn);
}

// Ranks are numbered in the order in which they are placed.
void check_spawn_order(const std::string& order, const wire::Spawn& spawn) {
  const bool fills = order == "slot" || order == "fill" || order == "core";
  if (spawn.round_robin ? order != "node" : !fills) fail("set the order with the key 'map_by'");
}

void search_for_program_in(const std::string& directories, const std::string& callers_path,
                           wire::Program& program) {
  std::string& file = program.argv.front();
  if (file.find('/') == std::string::npos) {
    program.env.push_back(
        fmt::format("PATH={}:{}", directories,
                    callers_path.empty() ? "/usr/local/bin:/usr/bin:/bin" : callers_path));
  } else if (!file.starts_with('/')) {
    file = fmt::format("{}/{}", split(directories, ':').front(), file);
  }
}

// Item by item, since a HostList would merge "a,b,a".
void add_named_hosts(std::string_view list, std::vector<ListedHost>& named) {
  const std::vector<std::string_view> items = split_host_list(list);
  if (items.empty()) fail("it names no host");
  for (const std::string_view item : items) {
    HostList one;
    one.add_list(item);
    for (ListedHost& host : one.hosts()) named.push_back(std::move(host));
    if (named.size() > limits::kHosts) fail("it names over {} hosts", limits::kHosts);
  }
}

void apply_spawn_key(const std::string& key, const std::string& value, SpawnRequest& request,
                     wire::Program& program, SpawnHosts& hosts) {
  const std::string word = lower_case(trim(value));
  if (key == "wdir") {
    program.directory = value;
  } else if (key == "path") {
    search_for_program_in(value, request.path, program);
  } else if (key == "host" || key == "hosts" || key == "add-host") {
    add_named_hosts(value, hosts.named);
  } else if (is_hostfile_key(key)) {
    hosts.file.add_file(value.starts_with('/') ? value : request.directory + '/' + value);
  } else if (key == "map_by" || key == "ppr") {
    apply_spawn_mapping(key == "ppr" ? "ppr:" + word : word, request.spawn);
  } else if (key == "bind_to") {
    apply_spawn_binding(word, request.spawn);
  } else if (key == "rank_by") {
    check_spawn_order(word, request.spawn);
  } else if (key != "mapper" || (word != "round_robin" && word != "ppr")) {
    fail("{}", kRefusedSpawnKeys.at(key));
  }
}

std::vector<ListedHost> hosts_with_slots(const SpawnHosts& given) {
  std::vector<ListedHost> hosts = given.named.empty() ? given.file.hosts() : given.named;
  for (ListedHost& host : hosts) {
    if (given.named.empty() || given.file.empty()) break;
    const ListedHost* listed = given.file.find(host.name);
    if (listed == nullptr)
      fail("the info key 'host' names {}, which the hostfile lacks", host.name);
    if (!host.slots) host.slots = listed->slots;
  }
  if (std::erase_if(hosts, [](const ListedHost& host) { return host.slots == 0; }) > 0 &&
      hosts.empty()) {
    fail("none of the hosts that its info keys name has a slot");
  }
  return hosts;
}

// Rank R goes on entry R, going round. Every host is listed, so that the root checks them all.
std::vector<std::string> names_by_rank(const std::vector<ListedHost>& hosts, std::uint32_t ranks,
                                       const wire::Spawn& spawn) {
  const std::uint64_t room = std::uint64_t{spawn.ranks_per_host} * hosts.size();
  if (room > 0 && room < ranks) {
    fail("{} ranks do not fit on {} with {} on each", ranks, counted(hosts.size(), "host"),
         spawn.ranks_per_host);
  }
  const std::size_t wanted = std::min<std::size_t>(ranks, limits::kRanks);
  std::vector<std::string> names;
  std::vector<const ListedHost*> left;
  for (const ListedHost& host : hosts) left.push_back(&host);
  for (std::uint32_t round = 1; !left.empty() && (round == 1 || names.size() < wanted); ++round) {
    for (const ListedHost* host : left) {
      const std::size_t share = room > 0 ? spawn.ranks_per_host : host->slots.value_or(1);
      const bool takes_one = spawn.round_robin || names.size() >= wanted;
      names.insert(names.end(), takes_one ? 1 : std::min(share, wanted), host->name);
    }
    std::erase_if(left, [&](const ListedHost* host) {
      return !spawn.round_robin || host->slots.value_or(1) <= round;
    });
  }
  return names;
}

}  // namespace

bool SpawnRequest::names_a_file() const {
  return std::ranges::any_of(info, [](const Info& keys) {
    return std::ranges::any_of(keys, [](const auto& pair) { return is_hostfile_key(pair.first); });
  });
}

void SpawnRequest::apply_info() {
  std::vector<SpawnHosts> hosts(spawn.programs.size());
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    std::stable_partition(info[i].begin(), info[i].end(),
                          [](const auto& pair) { return pair.first != "rank_by"; });
    for (const auto& [key, value] : info[i]) {
      try {
        apply_spawn_key(key, value, *this, spawn.programs[i], hosts[i]);
      } catch (const Error& error) {
        fail("the info key '{}' is '{}': {}", key, excerpt(value), error.what());
      }
    }
  }
  // The parents keep their cores, so the children often have none to themselves.
  spawn.binding.overload = spawn.binding.binds_cpus();
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    wire::Program& program = spawn.programs[i];
    program.hosts = names_by_rank(hosts_with_slots(hosts[i]), program.count, spawn);
  }
}

std::string spawn_failure_text(std::string_view why) {
  return fmt::format("convene: cannot spawn: {}\n", why);
}

std::string ignored_key_text(std::string_view key) {
  return fmt::format("convene: the spawn's info key '{}' has no effect\n", excerpt(key));
}

}  // namespace convene
