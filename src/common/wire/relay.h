// The line that convene-relay writes first. Whatever a login shell prints comes before it.
#pragma once

#include <string_view>

namespace convene::wire {

inline constexpr std::string_view kRelayConnected = "convene-relay 1: connected\n";
inline constexpr std::string_view kRelayFoundNothing = "convene-relay 1: no such tree\n";

}  // namespace convene::wire
