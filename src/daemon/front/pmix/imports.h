#pragma once

#include <set>
#include <string_view>

namespace convene::pmix {

// The symbols that a loaded library has the dynamic linker look up. `address` is any within it.
std::set<std::string_view> imports_of_library_at(const void* address);

}  // namespace convene::pmix
