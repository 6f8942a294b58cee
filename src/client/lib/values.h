// The values that a client can give without asking its daemon, and all that it has lent.
#pragma once

#include <deque>
#include <map>
#include <unordered_set>

#include "common/base/bytes.h"
#include "common/os/fd.h"
#include "common/wire/segment.h"

namespace convene::client {

class Values {
 public:
  struct Found {
    Scope scope;
    std::string_view value;  // lent
  };

  // A copy that lasts as long as this object, with a NUL after it. Equal values share one copy.
  std::string_view lend(std::string_view value);
  std::optional<Found> find(Proc owner, std::string_view key);

  // Changes whenever what was fetched before may be out of date.
  std::uint64_t epoch() const { return epoch_; }
  void remember_fetched(Rank rank, std::string key, std::string_view lent);
  void forget_fetched();

  void add_segment(const Fd& file, std::size_t size);
  void forget_segments();

 private:
  struct Mapped {
    Bytes memory;
    wire::Segment table;
    bool pinned = false;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::string_view lend_from(Mapped& segment, std::string_view value);

  std::deque<Mapped> searched_;  // newest first
  std::vector<Bytes> pinned_;    // mappings that values were lent from
  std::map<Rank, std::map<std::string, std::string_view, std::less<>>> fetched_;
  std::uint64_t epoch_ = 0;
  std::unordered_set<std::string, Hash, std::equal_to<>> copies_;
};

}  // namespace convene::client
