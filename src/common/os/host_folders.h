// Private folders that a daemon makes in a place such as /tmp, for shipped files or for a copy of
// convene. Their owner holds a lock on them, and a later daemon sweeps away the abandoned ones.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <string_view>

#include "common/os/fd.h"

namespace convene {

// A folder's name is STEM-HOST-ENDING. Hosts may share a place but not its locks, so each must know
// its own folders. The ending's fixed length tells those of "worker" from those of "worker-1".
struct HostFolders {
  using Visitor = std::function<void(const std::string& path, const Fd&, const struct stat&)>;

  std::string_view stem;
  std::size_t ending_length;

  std::string prefix() const;
  bool include(std::string_view name) const;
  // Visits those in `place` that this user owns.
  void visit_own(const std::string& place, const Visitor& visit) const;
};

// Does not follow a link. `parent` is a descriptor, or AT_FDCWD.
Fd open_folder(int parent, const std::string& name);
// Whether no other user can rename what is in `place`, or it, or any folder above it.
bool is_guarded(const std::string& place);

}  // namespace convene
