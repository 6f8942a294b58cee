#include "common/base/host_match.h"

#include <strings.h>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

bool equal_but_for_case(std::string_view one, std::string_view other) {
  return one.size() == other.size() && strncasecmp(one.data(), other.data(), one.size()) == 0;
}

}  // namespace

bool may_be_same_host(std::string_view one, std::string_view other) {
  return equal_but_for_case(one, other) || equal_but_for_case(short_host_name(one), other) ||
         equal_but_for_case(one, short_host_name(other));
}

std::optional<std::size_t> match_host(std::string_view name, std::size_t count,
                                      const std::function<std::string_view(std::size_t)>& name_of) {
  std::optional<std::size_t> first;
  std::optional<std::size_t> rival;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view known = name_of(i);
    if (equal_but_for_case(known, name)) return i;
    if (!may_be_same_host(known, name)) continue;
    if (!first) first = i;
    if (!equal_but_for_case(known, name_of(*first))) rival = i;
  }
  if (rival) {
    fail("'{}' could be {} or {}; give the whole name", excerpt(name), excerpt(name_of(*first)),
         excerpt(name_of(*rival)));
  }
  return first;
}

}  // namespace convene
