#include "common/wire/stack_messages.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::wire {
namespace {

// The innermost line of a busy rank differs from sample to sample, so only its function counts.
std::string identity_of(const StackGroup& stack) {
  std::string identity = {stack.is_main_thread ? 'm' : '-', stack.is_telling ? 't' : '-'};
  identity += stack.error;
  for (const StackFrame& frame : stack.frames) {
    const bool is_innermost = &frame == stack.frames.data() && !frame.function.empty();
    identity += '\n' + frame.function + (is_innermost ? "" : ' ' + frame.place);
  }
  return identity;
}

std::string identity_of(const BehaviourGroup& group) {
  return {static_cast<char>(group.behaviour), static_cast<char>(group.percent_outside)};
}

// A template's arguments can fill many lines, and the name that matters comes after them.
std::string shortened(const std::string& function) {
  constexpr std::size_t kLongest = 100;
  if (function.size() <= kLongest) return function;
  std::string name;
  int depth = 0;
  for (const char letter : function) {
    if (letter == '>' && depth > 0) --depth;
    if (depth == 0) name += letter;
    if (letter == '<' && !name.ends_with("operator<") && !name.ends_with("operator<<") &&
        ++depth == 1)
      name += "...";
  }
  return name;
}

template <class Group>
void merge_groups(std::vector<Group>& groups, std::vector<Group> more) {
  std::map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < groups.size(); ++i) positions.emplace(identity_of(groups[i]), i);
  for (Group& group : more) {
    const auto [found, is_new] = positions.try_emplace(identity_of(group), groups.size());
    is_new ? groups.push_back(std::move(group)) : groups[found->second].ranks.add(group.ranks);
  }
  std::stable_sort(groups.begin(), groups.end(), [](const Group& one, const Group& other) {
    const std::uint32_t size = one.ranks.size();
    return size != other.ranks.size() ? size > other.ranks.size() : one.ranks < other.ranks;
  });
}

}  // namespace

void Look::check() const {
  constexpr Millis kLongestLook = 600000;
  if (std::min(window, patience) < 0 || std::max(window, patience) > kLongestLook)
    fail("the time for a look is out of range");
}

bool is_lock_call(std::string_view function) {
  return function.find("pthread_") != std::string_view::npos && function.ends_with("lock");
}

std::string StackFrame::text() const {
  if (function.empty()) return printable(place);
  return printable(shortened(function) + (place.empty() ? "" : " (" + place + ')'));
}

void StacksReport::merge(StacksReport other) {
  hosts.add(other.hosts);
  lack_py_spy.add(other.lack_py_spy);
  watched.add(other.watched);
  std::ranges::move(other.calls, std::back_inserter(calls));
  constexpr std::size_t kMostExceptions = 16;
  std::ranges::move(other.exceptions, std::back_inserter(exceptions));
  exceptions.resize(std::min(exceptions.size(), kMostExceptions));
  merge_groups(behaviours, std::move(other.behaviours));
  merge_groups(stacks, std::move(other.stacks));
  if (stacks.size() > kMostStacks)
    stacks.erase(stacks.begin() + kMostStacks / 2, stacks.end() - kMostStacks / 2);
}

RankSet StacksReport::ranks_that_are(Behaviour behaviour) const {
  RankSet ranks;
  for (const BehaviourGroup& group : behaviours) {
    if (group.behaviour == behaviour) ranks.add(group.ranks);
  }
  return ranks;
}

bool StacksReport::is_still() const {
  return !behaviours.empty() && std::ranges::all_of(behaviours, [](const BehaviourGroup& group) {
    return group.behaviour >= Behaviour::held && group.behaviour <= Behaviour::hung;
  });
}

}  // namespace convene::wire
