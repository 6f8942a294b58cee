#pragma once

#include <cstdint>
#include <string_view>

namespace convene {

// 32-bit FNV-1a. To hash several parts as one, pass on the hash of those before.
constexpr std::uint32_t fnv_1a(std::string_view bytes, std::uint32_t hash = 2166136261) {
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 16777619;
  return hash;
}

}  // namespace convene
