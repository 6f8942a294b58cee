// The first message of a PMIx client. libpmix reads it with blocking calls and trusts its lengths,
// so it is looked over first.
#pragma once

#include <string>
#include <string_view>

#include "common/base/ids.h"

namespace convene::pmix {

inline constexpr std::size_t kLongestGreeting = 8192;

struct Greeting {
  enum class State { partial, whole, refused };
  State state = State::refused;  // malformed, or from a tool or another launcher
  std::size_t size = 0;          // if partial, the bytes to wait for
  std::string name_space;
  Rank rank = 0;
  std::string version;  // of the client's libpmix, such as "4.2.2"
};

Greeting parse_greeting(std::string_view bytes);

}  // namespace convene::pmix
