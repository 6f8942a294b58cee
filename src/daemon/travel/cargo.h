// The files that make up a copy of convene.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/os/fd.h"

namespace convene::travel {

struct CargoFile {
  std::string name;
  Fd contents;
  std::uint64_t size = 0;  // of a program, without its symbols and debug information
};

// The running program, even if another has been installed over it, and the libraries that it has
// loaded, if it is not static. They are named by their places in the copy: "bin/convened".
std::vector<CargoFile> open_daemon_files();
// What libexec holds for daemons. With `with_libraries`, also the shared libraries that it needs
// and that a host may lack, such as hwloc and libpmix.
std::vector<CargoFile> open_side_files(bool with_libraries);

}  // namespace convene::travel
