#pragma once

#include <optional>

#include "common/base/bytes.h"

namespace convene {

// A read-only view of a file's first `size` bytes, mapped until the last copy or slice of it goes.
std::optional<Bytes> map_file(int fd, std::size_t size);

}  // namespace convene
