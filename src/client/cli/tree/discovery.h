// Finding this user's trees: through the daemons on this host, and through the registry.
#pragma once

#include <functional>
#include <memory>

#include "client/cli/tree/control.h"
#include "client/cli/tree/registry.h"

namespace convene {

// A daemon that takes longer over a question is shown as silent.
inline constexpr Millis kAnswerPatience = 1500;

struct FoundTree {
  std::shared_ptr<Control> control;
  wire::TreeState state;
};

// A tree that may be there, but has not answered.
struct SilentTree {
  TreeEntry entry;      // only the id, if it has a daemon on this host
  std::string problem;  // a whole message
};

// All trees are asked at once, so the silent ones cost one short wait in all.
struct Survey {
  // Of the trees that have a daemon on this host.
  explicit Survey(wire::DescribeTree its_question = {});
  // Adds the registered trees that pass the test. Each costs a login.
  void add_registered(const std::function<bool(const TreeEntry&)>& is_wanted);
  void add_all_registered();

  wire::DescribeTree question;
  std::vector<FoundTree> trees;
  std::vector<SilentTree> silent;

 private:
  void ask(std::vector<FoundTree> connected);
};

// Whether the tree has shown signs of life lately.
bool is_fresh(const TreeEntry& entry);

// $CONVENE_POOL, else `otherwise`.
std::string pool_of_environment(std::string_view otherwise = "default");
// Both throw if two pools have that name. The state lists the runs that `wanted` names, if it is
// given.
enum class Reach { this_host, any_host };
std::optional<FoundTree> find_pool(std::string_view name, Reach reach);
// Throws an Error that says which pools there are.
FoundTree require_pool(const std::string& name, const std::string& wanted = {});

std::string describe_silence(std::string_view tree_id);

}  // namespace convene
