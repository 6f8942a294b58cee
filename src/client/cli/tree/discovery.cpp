#include "client/cli/tree/discovery.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/tree/remote.h"
#include "client/display/screen.h"
#include "common/base/text.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"

namespace convene {
namespace {

// BASE/convene-UID-TREE-HOST-RANDOM
std::string tree_id_of(std::string_view run_directory) {
  const auto parts = split(base_name(run_directory), '-');
  return std::string(parts[std::min<std::size_t>(2, parts.size() - 1)]);
}

// Two that were started on different hosts can have one name, and meet on a third.
std::optional<FoundTree> pool_in(const Survey& survey, std::string_view name) {
  const FoundTree* found = nullptr;
  for (const FoundTree& tree : survey.trees) {
    if (tree.state.pool != name) continue;
    if (found != nullptr) {
      fail(
          "two pools on {} are named '{}': one was started on {}, and one on {}\n`convene down` on "
          "one of those hosts stops its pool",
          host_name(), printable(name), found->state.hosts.at(kRootHost).name,
          tree.state.hosts.at(kRootHost).name);
    }
    found = &tree;
  }
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

// The registry also leads to a pool on this host whose run directory has just been removed.
std::pair<Survey, std::optional<FoundTree>> look_for_pool(std::string_view name,
                                                          wire::DescribeTree question,
                                                          Reach reach) {
  Survey survey(std::move(question));
  if (!pool_in(survey, name)) {
    survey.add_registered([&](const TreeEntry& entry) {
      return entry.pool == name &&
             (reach == Reach::any_host ||
              (entry.host == host_name() && entry.tmpdir == run_directory_base()));
    });
  }
  std::optional<FoundTree> pool = pool_in(survey, name);
  for (const SilentTree& tree : survey.silent) {
    if (!pool && tree.entry.pool == name) throw Error(tree.problem);
  }
  return {std::move(survey), std::move(pool)};
}

}  // namespace

Survey::Survey(wire::DescribeTree its_question) : question(std::move(its_question)) {
  std::vector<FoundTree> connected;
  for (const std::string& directory : list_run_directories()) {
    const std::string id = tree_id_of(directory);
    if (std::ranges::any_of(connected, [&](const FoundTree& tree) { return tree.state.id == id; }))
      continue;
    try {
      connected.push_back({std::make_shared<Control>(directory), {.id = id}});
    } catch (const DaemonLost&) {
      continue;  // it is only starting, or has just ended
    }
  }
  ask(std::move(connected));
}

void Survey::ask(std::vector<FoundTree> connected) {
  for (const FoundTree& tree : connected) {
    tree.control->send(question);
    tree.control->flush();
  }
  const Millis deadline = monotonic_millis() + kAnswerPatience;
  for (FoundTree& tree : connected) {
    const std::string id = tree.state.id;
    try {
      if (const auto reply = tree.control->receive(deadline)) {
        trees.push_back({tree.control, reply->as<wire::TreeState>()});
      } else {
        silent.push_back({{id}, describe_silence(id)});
      }
    } catch (const DaemonLost&) {
      continue;  // it has ended meanwhile
    } catch (const Error& error) {
      silent.push_back({{id}, fmt::format("job or pool {}: {}", printable(id), error.what())});
    }
  }
}

void Survey::add_registered(const std::function<bool(const TreeEntry&)>& is_wanted) {
  constexpr Millis kWeek = 7 * 24 * 3600 * 1000;
  std::vector<TreeEntry> entries = list_registered_trees();
  std::erase_if(entries, [&](const TreeEntry& entry) {
    if (entry.age > kWeek) unregister_tree(entry.id);
    return !is_wanted(entry) || std::ranges::any_of(trees, [&](const FoundTree& tree) {
      return tree.state.id == entry.id;
    }) || std::ranges::any_of(silent, [&](const SilentTree& tree) {
      return tree.entry.id == entry.id;
    });
  });
  std::vector<Relay> relays = open_relays(entries);
  std::vector<FoundTree> connected;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const TreeEntry& entry = entries[i];
    if (relays[i].connection) {
      connected.push_back({std::make_shared<Control>(std::move(relays[i].connection), entry.host),
                           {.id = entry.id}});
    } else if (relays[i].is_gone) {
      unregister_tree(entry.id);
    } else if (is_fresh(entry)) {
      silent.push_back(
          {entry, fmt::format("job or pool {} is on {}, which cannot be reached: {}",
                              printable(entry.id), printable(entry.host), relays[i].problem)});
    }
  }
  ask(std::move(connected));
}

void Survey::add_all_registered() {
  add_registered(is_fresh);
}

bool is_fresh(const TreeEntry& entry) {
  return entry.age < 10 * Registration::kRefresh;
}

std::optional<FoundTree> find_pool(std::string_view name, Reach reach) {
  return look_for_pool(name, {false}, reach).second;
}

std::string pool_of_environment(std::string_view otherwise) {
  const char* name = getenv("CONVENE_POOL");
  return std::string(name != nullptr && *name != '\0' ? name : otherwise);
}

FoundTree require_pool(const std::string& name, const std::string& wanted) {
  const auto [survey, pool] = look_for_pool(name, {!wanted.empty(), wanted}, Reach::this_host);
  if (pool) return *pool;
  std::vector<std::string> others;
  for (const FoundTree& tree : survey.trees) {
    if (!tree.state.pool.empty()) others.push_back(printable(tree.state.pool));
  }
  if (!survey.silent.empty()) throw Error(survey.silent.front().problem);
  fail("there is no pool '{}' on {}{}\n{}", printable(name), host_name(),
       name == pool_of_environment("") ? ", though CONVENE_POOL names it" : "",
       others.empty()
           ? fmt::format("`convene up --name {}` starts it", printable(shell_quote(name)))
           : "these are up: " + join(others, ", "));
}

std::string describe_silence(std::string_view tree_id) {
  return fmt::format(
      "job or pool {} is silent: its daemon on {}, or one on the way to its launcher's "
      "host, has not answered within {}",
      printable(tree_id), host_name(), format_duration(kAnswerPatience));
}

}  // namespace convene
