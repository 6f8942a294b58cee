// The structs that start with struct_size. A caller's may be shorter or longer than ours, if it was
// built with another version's header.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "client/fabric/base/failure.h"

namespace convene::fabric {

template <class Struct>
size_t size_of(const Struct& given) {
  constexpr size_t kLargestPlausible = 4096;
  const size_t size = given.struct_size;
  if (size >= sizeof size && size <= kLargestPlausible) return size;
  throw Failure(CONVENE_ERR_INVALID, "struct_size is {}; set it to the struct's size", size);
}

// What the caller's lacks is zero, and what it adds must be.
template <class Struct>
Struct read_struct(const Struct* given) {
  Struct ours{};
  if (given == nullptr) return ours;
  const std::string_view bytes(reinterpret_cast<const char*>(given), size_of(*given));
  if (bytes.find_first_not_of('\0', sizeof ours) != bytes.npos) {
    throw Failure(CONVENE_ERR_INVALID, "a field is set that needs a newer libconvene-fabric");
  }
  bytes.copy(reinterpret_cast<char*>(&ours), sizeof ours);
  return ours;
}

// What the caller's adds becomes zero.
template <class Struct>
void write_struct(Struct ours, Struct& given) {
  ours.struct_size = size_of(given);
  std::memset(&given, 0, ours.struct_size);
  std::memcpy(&given, &ours, std::min(ours.struct_size, sizeof ours));
}

}  // namespace convene::fabric
