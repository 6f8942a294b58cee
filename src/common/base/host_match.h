// The one rule by which a name picks a host. Case does not matter, and a whole name wins. Failing
// that, a name without a domain matches the same name with one. Two different domains never match,
// and an address is never shortened.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

namespace convene {

bool may_be_same_host(std::string_view one, std::string_view other);

// Which of `name_of(0)` to `name_of(count - 1)` is meant. Throws if `name` fits several.
std::optional<std::size_t> match_host(std::string_view name, std::size_t count,
                                      const std::function<std::string_view(std::size_t)>& name_of);

}  // namespace convene
