// Which libpmix the server runs, and starting it.
//
// Clients and servers of different versions agree on keys and fences, but not on groups, on which
// Open MPI 5 builds the communicators of its sessions. So when the first rank to connect has
// another libpmix than this process, the process starts afresh with the rank's. It goes by what
// that rank has loaded, so a wrapper script or an interpreter in between makes no difference.
#pragma once

#include "daemon/front/pmix/info.h"

namespace convene::pmix {

// Names the libpmix that the server has been given in place of the one it was built with.
inline constexpr char kLibraryVariable[] = "CONVENE_LIBPMIX";

// libpmix's server, for as long as this lives. Throws if the library is not fit to be hosted.
class Library {
 public:
  // Its files go in `directory`.
  Library(pmix_server_module_t* callbacks, const std::string& name, const std::string& directory,
          bool shared_store);
  Library(const Library&) = delete;
  // libpmix removes the files that ranks asked it to.
  ~Library();
};

// Whether the loaded libpmix has this version, such as "4.2.2".
bool is_loaded_version(std::string_view version);

// The variables with which convene-pmix loads the libpmix of the process at the other end of
// `connection`. They have been tried, in `directory`. Throws if that library cannot be used here,
// as may happen to one in a container.
std::vector<std::string> variables_for_library_of(int connection, const std::string& directory);

// This process's environment, with those variables in place of its own.
std::vector<std::string> environment_with(const std::vector<std::string>& variables);

}  // namespace convene::pmix
