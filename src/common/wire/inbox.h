#pragma once

#include <span>

#include "common/base/bytes.h"

namespace convene::wire {

// Bytes that have been read but not yet parsed. Slices of them stay valid for as long as they are
// held, so a large payload is never copied.
class Inbox {
 public:
  // Room for at least `wanted` more bytes; fill some, then commit them.
  std::span<char> room(std::size_t wanted);
  void commit(std::size_t count) { end_ += count; }
  void append(std::string_view bytes);

  Bytes bytes() const { return {block_, {block_.get() + begin_, size()}}; }
  std::size_t size() const { return end_ - begin_; }
  void consume(std::size_t count) { begin_ += count; }

 private:
  std::shared_ptr<char[]> block_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace convene::wire
