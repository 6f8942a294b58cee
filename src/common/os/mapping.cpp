#include "common/os/mapping.h"

#include <sys/mman.h>

namespace convene {

std::optional<Bytes> map_file(int fd, std::size_t size) {
  // Before Linux 6.7 a sealed memfd cannot be mapped shared. Unwritten pages are shared anyway.
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (start == MAP_FAILED) return std::nullopt;
  std::shared_ptr<void> owner(start, [size](void* address) { munmap(address, size); });
  return Bytes(std::move(owner), {static_cast<const char*>(start), size});
}

}  // namespace convene
