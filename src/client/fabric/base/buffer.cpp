#include "client/fabric/base/buffer.h"

#include <algorithm>

namespace convene::fabric {

size_t total_size(Pieces pieces) {
  size_t total = 0;
  for (const Buffer& piece : pieces) {
    if (__builtin_add_overflow(total, piece.size, &total)) return SIZE_MAX;
  }
  return total;
}

bool on_host(Pieces pieces) {
  return std::all_of(pieces.begin(), pieces.end(),
                     [](const Buffer& piece) { return piece.memory == CONVENE_MEMORY_HOST; });
}

char* gather(Pieces pieces, char* to) {
  for (const Buffer& piece : pieces) {
    to = std::copy_n(static_cast<const char*>(piece.data), piece.size, to);
  }
  return to;
}

Block Block::copy_of(Pieces pieces) {
  Block copy(total_size(pieces));
  gather(pieces, copy.data());
  return copy;
}

}  // namespace convene::fabric
