#include "daemon/ship/copies.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "common/base/text.h"
#include "common/os/host_folders.h"
#include "common/wire/ship_messages.h"
#include "daemon/ship/place.h"

namespace convene::ship {
namespace {

using Type = wire::ArchiveEntry::Type;

// The ending is the shipment's tag and what mkdtemp makes up.
constexpr HostFolders kFolders{"convene-ship", std::string_view("01234567-XXXXXX").size()};

void clean_up(const std::string& path, const Fd& top, const Ledger& ledger) {
  remove_tree(path + "/partial");
  ledger.remove_copies(top.get(), "files");
  unlinkat(top.get(), "ledger", 0);
  rmdir(path.c_str());
}

// For when convene-ship itself was killed, or the host crashed.
void sweep_abandoned(const std::string& place) {
  kFolders.visit_own(place, [](const std::string& path, const Fd& top, const struct stat&) {
    // A folder with no `partial` and no `ledger` is too new to be locked, or holds only results.
    const bool has_copies = faccessat(top.get(), "partial", F_OK, 0) == 0 ||
                            faccessat(top.get(), "ledger", F_OK, 0) == 0;
    if (has_copies && flock(top.get(), LOCK_EX | LOCK_NB) == 0)
      clean_up(path, top, Ledger(read_file(path + "/ledger").value_or("")));
  });
}

}  // namespace

Copies::Copies(const wire::Shipment& shipment) : size_(shipment.size) {
  const std::string place = choose_place(shipment);
  sweep_abandoned(place);
  forbids_programs_ = forbids_programs(place);
  path_ = fmt::format("{}/{}{}-XXXXXX", place, kFolders.prefix(), wire::tag_of(shipment));
  if (mkdtemp(path_.data()) == nullptr) fail_errno("cannot make a folder in " + printable(place));
  top_ = open_folder(AT_FDCWD, path_);
  if (top_) flock(top_.get(), LOCK_SH);
  if (top_ && mkdirat(top_.get(), "partial", 0700) == 0) return;
  const std::string problem = describe_errno(errno);
  rmdir(path_.c_str());
  fail("cannot make a folder in {}: {}", printable(place), problem);
}

Copies::~Copies() {
  file_.reset();
  clean_up(path_, top_, ledger_);
}

void Copies::feed(std::string_view bytes) {
  reader_.feed(bytes);
  fed_ += bytes.size();
  if (reader_.is_done() != are_ready()) fail("the shipped files are damaged: their size is wrong");
  if (are_ready()) publish();
}

Ledger::Results Copies::find_results() const {
  Ledger::Results results = ledger_.find_results(top_.get(), "files");
  for (const std::string& name : list_directory(path_)) {
    if (name != "files" && name != "ledger") results.add("../" + name);
  }
  return results;
}

// One step at a time, so that a link among the copies can lead nothing out of the folder.
Fd Copies::open_parent_of(const std::string& path) const {
  Fd folder = open_folder(top_.get(), "partial");
  std::vector<std::string_view> parts = split(path, '/');
  parts.pop_back();
  for (const std::string_view part : parts) {
    if (folder) folder = open_folder(folder.get(), std::string(part));
  }
  if (!folder) fail_to_write();
  return folder;
}

void Copies::begin(const wire::ArchiveEntry& entry) {
  writing_ = entry.path;
  parent_ = open_parent_of(entry.path);
  const std::string name(base_name(entry.path));
  const mode_t mode = entry.mode & 0777;
  if (entry.type == Type::link) {
    if (symlinkat(entry.target.c_str(), parent_.get(), name.c_str()) != 0) fail_to_write();
  } else if (entry.type == Type::folder) {
    // Its owner must be able to fill it, and to empty it again.
    if (mkdirat(parent_.get(), name.c_str(), mode | S_IRWXU) != 0) fail_to_write();
  } else if (forbids_programs_ && (mode & S_IXUSR) != 0) {
    fail("{} could not be run from {}, which is mounted noexec; CONVENE_SHIP_DIR chooses another",
         printable(entry.path), printable(path_.substr(0, path_.rfind('/'))));
  } else {
    file_.reset(openat(parent_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) fail_to_write();
  }
}

void Copies::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) fail_to_write();
}

void Copies::end(const wire::ArchiveEntry& entry) {
  if (entry.type == Type::folder) return;
  if (file_ && close(file_.release()) != 0) fail_to_write();  // NFS tells of a full disk only now
  const std::string name(base_name(entry.path));
  const timespec times[2] = {{0, UTIME_OMIT}, {entry.modified, 0}};
  utimensat(parent_.get(), name.c_str(), times, AT_SYMLINK_NOFOLLOW);
  struct stat facts {};
  if (fstatat(parent_.get(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) fail_to_write();
  ledger_.add(entry.path, facts);
}

void Copies::publish() {
  writing_ = "ledger";
  parent_.reset();
  const Fd file(openat(top_.get(), "ledger", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), ledger_.save()) ||
      renameat(top_.get(), "partial", top_.get(), "files") != 0) {
    fail_to_write();
  }
}

void Copies::fail_to_write() const {
  const std::string problem = describe_errno(errno);
  fail("cannot write the copy of {} in {}: {}", printable(writing_), printable(path_), problem);
}

}  // namespace convene::ship
