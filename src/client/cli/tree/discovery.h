// Finding this user's trees through the daemons on this host.
#pragma once

#include <memory>

#include "client/cli/tree/control.h"

namespace convene {

// A daemon that takes longer over a question is shown as silent.
inline constexpr Millis kAnswerPatience = 1500;

struct FoundTree {
  std::shared_ptr<Control> control;
  wire::TreeState state;
};

struct Survey {
  std::vector<FoundTree> trees;
  std::vector<std::string> silent;  // the ids of trees whose daemon here, or root, does not answer
};

// Asks all trees at once, so the silent ones cost one short wait in all.
Survey survey_trees();

// $CONVENE_POOL, else `otherwise`.
std::string pool_of_environment(std::string_view otherwise = "default");
// Both throw if two pools have that name.
std::optional<FoundTree> find_pool(std::string_view name);
// Throws an Error that says which pools there are.
FoundTree require_pool(const std::string& name);

std::string describe_silence(std::string_view tree_id);

}  // namespace convene
