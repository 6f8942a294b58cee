#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Each target defines this. It may throw convene::Error only where bad input is meant to.
void fuzz(std::string_view input);

extern "C" __attribute__((visibility("default"), used)) inline int LLVMFuzzerTestOneInput(
    const std::uint8_t* data, std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
