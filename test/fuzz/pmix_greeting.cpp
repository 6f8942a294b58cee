#include <cstdlib>

#include "daemon/front/pmix/admission/greeting.h"
#include "fuzz.h"

// The gate must never be told to wait for bytes that it has, or has no room for.
void fuzz(std::string_view input) {
  using namespace convene::pmix;
  const Greeting greeting = parse_greeting(input);
  if (greeting.state != Greeting::State::partial) return;
  if (greeting.size <= input.size() || greeting.size > kLongestGreeting) std::abort();
}
