#pragma once

#include <fmt/core.h>

#include "common/base/index_set.h"
#include "common/base/text.h"

namespace convene {

// "a, b, c and 7 more". One more than `shown` are all named, since that is no longer.
template <class NameOf>
std::string name_some(const RankSet& members, NameOf name_of, std::size_t shown = 3) {
  const std::size_t count = members.size();
  std::vector<std::string> names;
  for (const std::uint32_t member : members) {
    if (names.size() == shown && count > shown + 1) {
      return fmt::format("{} and {} more", join(names, ", "), count - shown);
    }
    names.push_back(name_of(member));
  }
  return join(names, ", ");
}

inline std::string name_some(const std::vector<std::string>& names) {
  return name_some(RankSet::span(0, static_cast<std::uint32_t>(names.size())),
                   [&](std::uint32_t index) { return names[index]; });
}

// "rank 2 waits", "ranks 0-3 wait"
inline std::string ranks_that(const RankSet& ranks, std::string_view one, std::string_view several,
                              std::string_view noun = "rank") {
  return fmt::format("{} {}", ranks.describe(noun), ranks.size() == 1 ? one : several);
}

}  // namespace convene
