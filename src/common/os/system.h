// Small facts about this process and its host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"

namespace convene {

std::int64_t monotonic_micros();
inline Millis monotonic_millis() {
  return monotonic_micros() / 1000;
}
Millis unix_millis();

// The end of a time limit that starts now. A negative limit never ends.
class Deadline {
 public:
  explicit Deadline(Millis limit);
  // What poll() takes: -1 for no limit, else the milliseconds that are left, rounded up.
  int remaining() const;
  bool passed() const { return remaining() == 0; }

 private:
  std::int64_t end_micros_;
};

std::string host_name();
// The CPUs that this process may run on.
std::uint32_t usable_cpu_count();
std::string random_bytes(std::size_t count);
std::vector<std::string> current_environment();
// A null-terminated array that points into `words`, as exec wants it.
std::vector<char*> c_strings(const std::vector<std::string>& words);

// Where one of convene's programs is, found from the running one: "convened", "convene-pmix".
std::string path_of_program(std::string_view name);

// The earlier of two deadlines.
inline Millis earlier(Millis one, Millis other) {
  return one == kForever || (other != kForever && other < one) ? other : one;
}

}  // namespace convene
