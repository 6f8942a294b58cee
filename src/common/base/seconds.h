#pragma once

#include <fmt/core.h>

#include <string>

#include "common/base/ids.h"

namespace convene {

// "1.5 s"
inline std::string seconds_of(Millis duration) {
  return fmt::format("{:g} s", static_cast<double>(duration) / 1000);
}

}  // namespace convene
