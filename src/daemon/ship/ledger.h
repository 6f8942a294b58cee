// Tells the copies, which may be deleted, from what the ranks wrote, which must not be.
//
// A ledger has a stamp for each copy as it was made. Whatever has no stamp there is a result, so a
// ledger that is lost or cut short only makes convene keep more.
#pragma once

#include <sys/stat.h>

#include <set>
#include <string>
#include <vector>

namespace convene::ship {

class Ledger {
 public:
  Ledger() = default;
  explicit Ledger(std::string_view saved);

  void add(const std::string& path, const struct stat& facts);
  std::string save() const;

  struct Results {
    std::uint64_t count = 0;
    std::vector<std::string> first_names;
    void add(const std::string& path);
  };
  // Both look at the folder `name` of the directory `parent`, and follow no link.
  Results find_results(int parent, const std::string& name) const;
  void remove_copies(int parent, const std::string& name) const;

 private:
  void walk(int parent, const std::string& name, const std::string& prefix, bool removes,
            Results& results) const;

  std::set<std::string> stamps_;
};

}  // namespace convene::ship
