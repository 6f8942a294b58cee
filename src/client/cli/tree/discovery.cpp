#include "client/cli/tree/discovery.h"

#include <algorithm>
#include <cstdlib>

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

// One connection to each tree that has a daemon here, with its question sent.
std::vector<FoundTree> greet_trees() {
  std::vector<FoundTree> trees;
  for (const std::string& directory : list_run_directories()) {
    const std::string id = tree_id_of(directory);
    const auto has_id = [&](const FoundTree& tree) { return tree.state.id == id; };
    if (std::any_of(trees.begin(), trees.end(), has_id)) continue;
    try {
      trees.push_back({std::make_shared<Control>(directory), {.id = id}});
    } catch (const DaemonLost&) {
      continue;  // it is only starting, or has just ended
    }
    trees.back().control->send(wire::DescribeTree{});
    trees.back().control->flush();
  }
  return trees;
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

}  // namespace

Survey survey_trees() {
  const Millis deadline = monotonic_millis() + kAnswerPatience;
  Survey survey;
  for (FoundTree& tree : greet_trees()) {
    try {
      const auto reply = tree.control->receive(deadline);
      if (!reply) {
        survey.silent.push_back(tree.state.id);
        continue;
      }
      tree.state = reply->as<wire::TreeState>();
      survey.trees.push_back(std::move(tree));
    } catch (const Error&) {
      continue;  // it has ended meanwhile, or is of a version that cannot be asked
    }
  }
  return survey;
}

std::optional<FoundTree> find_pool(std::string_view name) {
  return pool_in(survey_trees(), name);
}

std::string pool_of_environment(std::string_view otherwise) {
  const char* name = getenv("CONVENE_POOL");
  return std::string(name != nullptr && *name != '\0' ? name : otherwise);
}

FoundTree require_pool(const std::string& name) {
  const Survey survey = survey_trees();
  if (auto pool = pool_in(survey, name)) return std::move(*pool);
  std::vector<std::string> others;
  for (const FoundTree& tree : survey.trees) {
    if (!tree.state.pool.empty()) others.push_back(printable(tree.state.pool));
  }
  if (!survey.silent.empty()) throw Error(describe_silence(survey.silent.front()));
  fail("there is no pool '{}' on {}\n{}", printable(name), host_name(),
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
