#include "daemon/exec/mpi/segments.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "daemon/exec/mpi/family.h"

namespace convene::exec {
namespace {

constexpr std::string_view kDirectory = "/dev/shm/";
// A note's name is its job's id, this, and a pattern for the names of segments.
constexpr std::string_view kNoteInfix = ".segment=";
// Before a pattern: the segment may be another job's, so it stays if it is still in use.
constexpr std::string_view kIfUnused = "unused=";
// Random names, which the libraries unlink a moment after they have made them.
constexpr const char* kMpiTemporary =
    "/dev/shm/@(mpich_shar_tmp|mpich_s_shar_tmp|Intel_MPI_)"
    "[[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]]";
constexpr const char* kUcxTemporary = "/dev/shm/ucx_shm_posix_+([0-9a-f])";

std::uint32_t jenkins_one_at_a_time(std::string_view text) {
  std::uint32_t hash = 0;
  for (const unsigned char byte : text) {
    hash += byte;
    hash += hash << 10;
    hash ^= hash >> 6;
  }
  hash += hash << 3;
  hash ^= hash >> 11;
  return hash + (hash << 15);
}

bool matches(const char* pattern, const std::string& text) {
  return fnmatch(pattern, text.c_str(), FNM_EXTMATCH) == 0;
}

// When the file last changed, if it is this user's.
std::optional<std::time_t> change_time_of_own(const std::string& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0 || facts.st_uid != geteuid()) return std::nullopt;
  return facts.st_ctime;
}

// The kernel grants a write lease only on a file that no other process has open or mapped, even in
// another container, and unlike /proc/PID/maps it never blocks.
bool is_unused(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  return file && fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0;
}

// This user's files with a library's random name, unless they are older than `time`.
std::vector<std::string> temporary_segments_since(std::time_t time) {
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(std::string(kDirectory))) {
    std::string path = std::string(kDirectory) + name;
    if (!matches(kMpiTemporary, path) && !matches(kUcxTemporary, path)) continue;
    if (change_time_of_own(path) >= time) paths.push_back(std::move(path));
  }
  return paths;
}

void remove_matching(const std::set<std::string>& notes) {
  if (notes.empty()) return;
  const std::vector<std::string> names = list_directory(std::string(kDirectory));
  for (const std::string& note : notes) {
    const bool if_unused = note.starts_with(kIfUnused);
    const std::string pattern = note.substr(if_unused ? kIfUnused.size() : 0);
    for (const std::string& name : names) {
      if (!matches(pattern.c_str(), name)) continue;
      const std::string path = std::string(kDirectory) + name;
      if (change_time_of_own(path) && (!if_unused || is_unused(path))) unlink(path.c_str());
    }
  }
}

}  // namespace

MpiSegments::MpiSegments(const std::string& run_directory, std::string_view job_id)
    : note_prefix_(fmt::format("{}/{}{}", run_directory, job_id, kNoteInfix)) {}

MpiSegments::~MpiSegments() {
  remove_matching(notes_);
  for (const std::string& note : notes_) unlink((note_prefix_ + note).c_str());
}

void MpiSegments::note_pmi_job(std::string_view kvs_name) {
  if (std::exchange(knows_pmi_job_, true)) return;
  note(fmt::format("mpich_@(shm|vci)_{:x}_+([0-9])", fnv_1a(kvs_name)));
}

void MpiSegments::note_pmix_job(std::string_view name_space) {
  const std::uint32_t hash = jenkins_one_at_a_time(name_space);
  const std::uint32_t in_version_4 = hash & ~0x8000U;
  const std::uint32_t in_version_5 = (hash ^ hash << 16) & 0xffff0000;
  note(fmt::format("vader_segment.*.{:x}.+([0-9])", in_version_4));
  note(fmt::format("sm_segment.*.{:x}.+([0-9])", in_version_5));
}

void MpiSegments::note_pmi_value(std::string_view value) {
  const bool is_hex_path = value.starts_with("2F") || value.starts_with("2f");
  if (is_hex_path) return note_if(kMpiTemporary, from_hex(value).value_or(""));
  if (value.starts_with(kDirectory)) note_if(kMpiTemporary, std::string(value));
}

bool MpiSegments::may_be_in_the_making() const {
  return !temporary_segments_since(job_began_).empty();
}

void MpiSegments::remove_abandoned_since(std::time_t time) {
  for (const std::string& path : temporary_segments_since(time)) {
    if (is_unused(path)) unlink(path.c_str());
  }
}

void MpiSegments::remove_openmp_files_since(std::time_t time) {
  constexpr std::string_view kPrefix = "__KMP_REGISTERED_LIB_";
  for (const std::string& name : list_directory(std::string(kDirectory))) {
    if (!name.starts_with(kPrefix)) continue;
    const std::string rest = name.substr(kPrefix.size());
    const auto pid = parse_number<pid_t>(split(rest, '_').front());
    const std::string path = std::string(kDirectory) + name;
    const bool has_ended = pid && getpgid(*pid) < 0 && errno == ESRCH;
    if (has_ended && change_time_of_own(path) >= time) unlink(path.c_str());
  }
}

// One of UCX's that is only mapped may be another job's: its maker is the one that has it open.
// An MPI library's is the ranks' if it is in use now, and no longer once they have gone.
void MpiSegments::note_those_held_by(pid_t rank) {
  for (const std::string& process : family_of(rank)) {
    for (const std::string& path : open_files(process)) {
      note_if(kMpiTemporary, path);
      note_if(kUcxTemporary, path);
    }
  }
  for (const std::string& path : temporary_segments_since(job_began_)) {
    if (matches(kMpiTemporary, path) && !is_unused(path)) {
      note(fmt::format("{}{}", kIfUnused, base_name(path)));
    }
  }
}

// The path ends at its first null byte.
void MpiSegments::note_if(const char* pattern, const std::string& path) {
  if (matches(pattern, path)) note(std::string(base_name(path.c_str())));
}

void MpiSegments::note(const std::string& pattern) {
  if (notes_.insert(pattern).second) mknod((note_prefix_ + pattern).c_str(), S_IFREG | 0600, 0);
}

void MpiSegments::remove_all_listed_in(const std::string& run_directory) {
  std::set<std::string> notes;
  for (const std::string& name : list_directory(run_directory)) {
    const std::size_t infix = name.find(kNoteInfix);
    if (infix != std::string::npos) notes.insert(name.substr(infix + kNoteInfix.size()));
  }
  remove_matching(notes);
}

}  // namespace convene::exec
