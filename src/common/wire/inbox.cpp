#include "common/wire/inbox.h"

#include <algorithm>

namespace convene::wire {

std::span<char> Inbox::room(std::size_t wanted) {
  if (capacity_ - end_ < wanted) {
    // A fresh block, because slices of the old one may be held, even by other threads.
    const std::size_t kept = size();
    capacity_ = std::max(kept + wanted, 2 * kept);
    std::shared_ptr<char[]> fresh(new char[capacity_]);
    std::copy_n(block_.get() + begin_, kept, fresh.get());
    block_ = std::move(fresh);
    begin_ = 0;
    end_ = kept;
  }
  return {block_.get() + end_, capacity_ - end_};
}

void Inbox::append(std::string_view bytes) {
  std::copy(bytes.begin(), bytes.end(), room(bytes.size()).data());
  commit(bytes.size());
}

}  // namespace convene::wire
