#pragma once

#include <convene/fabric.h>

#include <memory>
#include <span>
#include <string_view>

namespace convene::fabric {

using Buffer = convene_buffer_t;
using Pieces = std::span<const Buffer>;

inline Buffer buffer_of(std::string_view bytes) {
  return {const_cast<char*>(bytes.data()), bytes.size(), CONVENE_MEMORY_HOST};
}
inline std::string_view view_of(const Buffer& buffer) {
  return {static_cast<const char*>(buffer.data), buffer.size};
}
inline Buffer slice(const Buffer& buffer, size_t offset, size_t size) {
  return {static_cast<char*>(buffer.data) + offset, size, buffer.memory};
}
// SIZE_MAX if the sum overflows.
size_t total_size(Pieces pieces);
bool on_host(Pieces pieces);
// Copies host memory, and returns the end of the copy.
char* gather(Pieces pieces, char* to);

// Host memory that, unlike a string's, is not zeroed first and stays put when moved.
class Block {
 public:
  Block() = default;
  explicit Block(size_t size) : data_(size ? new char[size] : nullptr), size_(size) {}
  static Block copy_of(Pieces pieces);

  char* data() const { return data_.get(); }
  Buffer buffer() const { return {data_.get(), size_, CONVENE_MEMORY_HOST}; }

 private:
  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
};

}  // namespace convene::fabric
