#include "client/cli/tree/working_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "common/base/error.h"

namespace convene {
namespace {

bool is_here(const char* path) {
  struct stat named {};
  struct stat here {};
  return stat(path, &named) == 0 && stat(".", &here) == 0 && named.st_dev == here.st_dev &&
         named.st_ino == here.st_ino;
}

}  // namespace

std::string working_directory() {
  char path[PATH_MAX];
  if (getcwd(path, sizeof path) == nullptr) fail_errno("cannot find the working directory");
  const char* logical = getenv("PWD");
  const bool differs = logical != nullptr && *logical == '/' && std::string_view(logical) != path;
  return differs && is_here(logical) ? logical : path;
}

std::string absolute_path(const std::string& path) {
  return path.starts_with('/') ? path : working_directory() + '/' + path;
}

}  // namespace convene
