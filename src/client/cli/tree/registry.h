// The list of a user's trees, in the state directory, by which a host that has no daemon of a tree
// finds one that does. An entry says only where to log in: it holds no secret, and no job ever
// reads it. docs/reference/formats.md gives the format.
#pragma once

#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

struct TreeEntry {
  std::string id;
  std::string pool;
  std::string name;  // of its job, unless it is a pool
  std::string slurm_job;
  std::string host;
  bool is_in_slurm_job = false;  // that host is, so srun can reach it
  std::int64_t pid = 0;          // of a process that lives as long as the tree
  std::string relay;             // the path of convene-relay there
  std::string tmpdir;
  Millis age = 0;  // since it was last written
};

// For a tree whose root is on this host.
TreeEntry describe_own_tree(std::string id, std::string pool, std::string name, std::int64_t pid);
void register_tree(const TreeEntry& entry);
void unregister_tree(const std::string& id);
bool is_registered(const std::string& state_directory, std::string_view id);
std::vector<TreeEntry> list_registered_trees();

// Keeps an entry fresh for as long as it lives, from a thread of its own.
class Registration {
 public:
  // An entry that is much older has been left by a host that went down.
  static constexpr Millis kRefresh = 60000;

  explicit Registration(TreeEntry entry);
  ~Registration();

 private:
  Fd thread_;  // a socket to it
};

}  // namespace convene
