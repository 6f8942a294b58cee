#include "daemon/ship/place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/host_folders.h"

namespace convene::ship {
namespace {

// Empty if there is nothing against it. A user who chooses a place may know better about its kind.
std::string objection_to(const std::string& directory, std::uint64_t size, bool is_chosen) {
  struct statfs facts {};
  if (statfs(directory.c_str(), &facts) != 0 || access(directory.c_str(), W_OK | X_OK) != 0)
    return describe_errno(errno);
  const std::uint64_t room = facts.f_bavail * static_cast<std::uint64_t>(facts.f_frsize);
  if (facts.f_blocks > 0 && room < size) {
    return fmt::format("{} MiB are needed and {} are free", size / limits::kMiB + 1,
                       room / limits::kMiB);
  }
  if (is_chosen) return {};
  if (!is_guarded(directory)) return "other users can change it";
  if (facts.f_type == TMPFS_MAGIC || facts.f_type == RAMFS_MAGIC) return "it is in memory";
  return forbids_programs(directory) ? "it is mounted noexec" : "";
}

std::vector<std::string> usual_places() {
  std::vector<std::string> places{"/var/tmp", "/tmp"};
  for (const char* variable : {"TMPDIR", "HOME"}) {
    const char* value = getenv(variable);
    if (value != nullptr && *value == '/') places.emplace_back(value);
  }
  return places;
}

}  // namespace

std::string choose_place(const wire::Shipment& shipment) {
  const bool is_chosen = !shipment.place.empty();
  std::vector<std::string> objections;
  for (const std::string& place : is_chosen ? std::vector{shipment.place} : usual_places()) {
    const std::string objection = objection_to(place, shipment.size, is_chosen);
    if (objection.empty()) return place;
    objections.push_back(fmt::format("{}: {}", printable(place), objection));
  }
  fail("there is no place for the shipped files ({}); CONVENE_SHIP_DIR chooses one",
       join(objections, "; "));
}

bool forbids_programs(const std::string& directory) {
  struct statvfs facts {};
  return statvfs(directory.c_str(), &facts) == 0 && (facts.f_flag & ST_NOEXEC) != 0;
}

Fd make_nameless_file(const std::string& directory) {
  Fd file(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (file) return file;
  std::string path = directory + "/.convene-archive-XXXXXX";  // NFS has no O_TMPFILE
  file.reset(mkostemp(path.data(), O_CLOEXEC));
  if (!file) fail_errno("cannot make a file in " + printable(directory));
  unlink(path.c_str());
  return file;
}

}  // namespace convene::ship
