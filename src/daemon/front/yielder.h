#pragma once

#include <cstdint>

namespace convene::front {

// On a busy CPU, the cheapest way to a rank's next request is to hand that rank the CPU: the two
// take turns with warm caches, and the daemon need not be woken. But a yield can also hand a whole
// time slice to a rank that spins, so yields that go badly become ever rarer.
class Yielder {
 public:
  // False if it chose not to.
  bool yield();

 private:
  std::uint64_t quick_in_a_row_ = 0;
  std::uint64_t pause_ = 0;  // in chances to yield
  std::uint64_t left_of_pause_ = 0;
};

}  // namespace convene::front
