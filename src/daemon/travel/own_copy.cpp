#include "daemon/travel/own_copy.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <ctime>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/host_folders.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "daemon/travel/stream.h"

namespace convene::travel {
namespace {

struct OwnCopy {
  std::string folder;  // empty on an installed daemon
  std::string installed;
  Fd lock;  // keeps off later sweeps, and systemd's cleaning of /tmp
};

OwnCopy own_copy;

constexpr HostFolders kCopies{"convene-copy", 10};  // as the script names them
constexpr char kLibraryPath[] = "LD_LIBRARY_PATH";

std::string parent_of(const std::string& path) {
  return path.substr(0, path.rfind('/'));
}

// Removes this user's copies whose shell, warden and daemon were all killed.
void sweep_abandoned_copies(const std::string& base) {
  constexpr time_t kSecondsToArrive = 3600;
  kCopies.visit_own(base, [](const std::string& path, const Fd& folder, const struct stat& facts) {
    // A copy has no lock while its daemon is on the way. That takes one before it unpacks.
    const bool may_be_arriving = access((path + std::string(kSideFolder)).c_str(), F_OK) != 0 &&
                                 time(nullptr) - facts.st_mtime <= kSecondsToArrive;
    if (!may_be_arriving && flock(folder.get(), LOCK_EX | LOCK_NB) == 0) remove_tree(path);
  });
}

// A byte at a time, so as to take nothing that follows the line.
std::string read_header() {
  std::string line;
  for (char byte = 0;
       line.size() < PATH_MAX && await_bytes(STDIN_FILENO) && read(STDIN_FILENO, &byte, 1) == 1;) {
    if (byte == '\n') return line;
    line += byte;
  }
  fail("the copy of the side programs broke off");
}

void unpack_file(std::string_view header) {
  const std::size_t space = header.find(' ');
  const auto size = parse_number<std::uint64_t>(header.substr(0, space));
  const std::string_view name = header.substr(space + 1);
  if (!size || space == std::string_view::npos || std::ranges::count(split(name, '/'), "..") > 0) {
    fail("the copy of the side programs is damaged");
  }
  const std::string path = fmt::format("{}{}/{}", own_copy.folder, kSideFolder, name);
  make_directories(parent_of(path), S_IRWXU);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU));
  if (!file) fail_errno("cannot make " + printable(path));
  copy_bytes(STDIN_FILENO, file.get(), *size, path);
}

// The script put the daemon's own libraries first, and ranks must not get those.
void restore_library_path() {
  const std::string path = variable_or(kLibraryPath);
  const std::size_t colon = path.find(':');
  if (colon == std::string::npos) {
    unsetenv(kLibraryPath);
  } else {
    setenv(kLibraryPath, path.substr(colon + 1).c_str(), 1);
  }
}

bool is_own_copy_intact() {
  struct stat named {};
  struct stat locked {};
  return lstat(own_copy.folder.c_str(), &named) == 0 && fstat(own_copy.lock.get(), &locked) == 0 &&
         named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
}

}  // namespace

void unpack_own_copy(std::string installed) {
  const std::string folder = parent_of(parent_of(path_of_program("convened")));
  // The folder will be removed, which must never happen to an installation.
  if (!kCopies.include(base_name(folder))) fail("--copy-of is only for convened's own use");
  own_copy = {folder, std::move(installed), open_folder(AT_FDCWD, folder)};
  if (!own_copy.lock) fail_errno("cannot open " + printable(folder));
  flock(own_copy.lock.get(), LOCK_SH);
  restore_library_path();
  sweep_abandoned_copies(parent_of(folder));
  for (std::string header = read_header(); !header.empty(); header = read_header()) {
    unpack_file(header);
  }
}

void remove_own_copy() {
  if (!own_copy.folder.empty() && is_own_copy_intact()) remove_tree(own_copy.folder);
}

std::string installed_daemon() {
  return own_copy.folder.empty() ? path_of_program("convened") : own_copy.installed;
}

void require_own_copy_intact() {
  if (own_copy.folder.empty() || is_own_copy_intact()) return;
  fail("the copy of convene in {} has been removed", printable(own_copy.folder));
}

void prepare_side_program(const std::string& program, std::vector<std::string>& environment) {
  const bool is_daemon = program == "/proc/self/exe";
  if (own_copy.folder.empty() || !(is_daemon || program.starts_with(own_copy.folder + '/'))) return;
  require_own_copy_intact();
  const std::string folder = is_daemon ? "/lib" : fmt::format("{}/{}", kSideFolder, kLibraryFolder);
  const std::string_view rest = find_variable(environment, kLibraryPath).value_or("");
  set_variable(environment, kLibraryPath, ahead_in_path(own_copy.folder + folder, rest));
}

}  // namespace convene::travel
