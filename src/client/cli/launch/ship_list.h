// Which files --ship sends, and under which names.
#pragma once

#include <sys/stat.h>

#include <map>

#include "common/wire/archive.h"
#include "common/wire/job.h"

namespace convene {

class ShipList {
 public:
  struct Item {
    wire::ArchiveEntry entry;
    std::string source;
    std::string stamp;  // differs once the file has changed
  };

  // Looks at every file, but reads none. Throws Error for what cannot be shipped.
  explicit ShipList(const std::vector<std::string>& paths);

  // By name, so each folder comes before what is in it.
  const std::map<std::string, Item>& items() const { return items_; }
  // What was left out, since it is a socket, a pipe or a device.
  const std::vector<std::string>& left_out() const { return left_out_; }
  // Has the words that name a shipped file from outside the working directory name its copy. An
  // absolute path must be the program, one of its scripts, or a path that --ship itself names.
  void aim_at_copies(wire::Program& program) const;
  // Whether a word of a command, read in the job's directory, names one of the copies.
  bool has_copy(const std::string& word) const;

  static std::string stamp_of(const struct stat& facts);

 private:
  void add_path(const std::string& path);
  void add_tree(const std::string& source, const std::string& name, const struct stat& facts);
  void add_item(const std::string& source, const std::string& name, const struct stat& facts);
  void settle_link(Item& link) const;

  std::map<std::string, Item> items_;
  std::map<std::string, std::string> names_;  // of the paths that were given, by absolute path
  std::vector<std::string> left_out_;
};

}  // namespace convene
