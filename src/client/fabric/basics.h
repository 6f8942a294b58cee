// The small types that every part of the fabric uses.
#pragma once

#include <convene/fabric.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <thread>

#include "common/base/error.h"

namespace convene::fabric {

// An error with a status of the C interface.
class Failure : public Error {
 public:
  template <class... Args>
  Failure(int status, fmt::format_string<Args...> format, Args&&... args)
      : Error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}
  // Copies cross threads, so they do not share their text under the base class's count, which
  // ThreadSanitizer cannot see.
  Failure(const Failure& other) : Error(other.what()), status_(other.status_) {}
  Failure(Failure&&) = default;
  Failure& operator=(Failure&&) = default;
  Failure& operator=(const Failure& other) { return *this = Failure(other); }

  int status() const { return status_; }

 private:
  int status_;
};

// The exception being handled, as a Failure; a foreign one gets `status`.
Failure current_failure(int status = CONVENE_ERR_SYSTEM);

// Stores the text for convene_fabric_last_error, and returns the status.
int remember(const Failure& failure);
const char* last_error();

using Nanos = int64_t;  // a span, or a moment on the monotonic clock
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
Nanos now();
Nanos deadline_after(int milliseconds);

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

// Starts a thread that leaves the program's signals to the program's threads.
std::thread start_thread(const char* name, std::function<void()> body);

}  // namespace convene::fabric
