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

std::string host_name();
// The CPUs that this process may run on.
std::uint32_t usable_cpu_count();
std::string random_bytes(std::size_t count);
std::vector<std::string> current_environment();
// A null-terminated array that points into `words`, as exec wants it.
std::vector<char*> c_strings(const std::vector<std::string>& words);

// Where one of convene's programs is, found from the running one: "convened", "convene-pmix".
std::string path_of_program(std::string_view name);

}  // namespace convene
