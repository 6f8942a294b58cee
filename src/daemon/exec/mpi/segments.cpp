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
constexpr std::string_view kListSuffix = ".segments";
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

void remove_listed(const std::string& list_path) {
  const std::string list = read_file(list_path).value_or("");
  const std::vector<std::string> names = list_directory(std::string(kDirectory));
  for (const std::string_view line : split(list, '\n')) {
    const std::string pattern(line);
    for (const std::string& name : names) {
      if (!matches(pattern.c_str(), name)) continue;
      const std::string path = std::string(kDirectory) + name;
      if (change_time_of_own(path)) unlink(path.c_str());
    }
  }
  unlink(list_path.c_str());
}

}  // namespace

MpiSegments::MpiSegments(const std::string& run_directory, std::string_view job_id)
    : list_path_(fmt::format("{}/{}{}", run_directory, job_id, kListSuffix)) {}

MpiSegments::~MpiSegments() {
  if (has_list_) remove_listed(list_path_);
}

void MpiSegments::note_pmi_job(std::string_view kvs_name) {
  if (std::exchange(knows_pmi_job_, true)) return;
  note(fmt::format("mpich_@(shm|vci)_{:x}_+([0-9])\n", fnv_1a(kvs_name)));
}

void MpiSegments::note_pmix_job(std::string_view name_space) {
  const std::uint32_t hash = jenkins_one_at_a_time(name_space);
  const std::uint32_t in_version_4 = hash & ~0x8000U;
  const std::uint32_t in_version_5 = (hash ^ hash << 16) & 0xffff0000;
  note(fmt::format("vader_segment.*.{:x}.+([0-9])\nsm_segment.*.{:x}.+([0-9])\n", in_version_4,
                   in_version_5));
}

void MpiSegments::note_pmi_value(std::string_view value) {
  const bool is_hex_path = value.starts_with("2F") || value.starts_with("2f");
  if (is_hex_path) return note_if(kMpiTemporary, from_hex(value).value_or(""));
  if (value.starts_with(kDirectory)) note_if(kMpiTemporary, std::string(value));
}

bool MpiSegments::may_be_in_the_making() const {
  for (const std::string& name : list_directory(std::string(kDirectory))) {
    const std::string path = std::string(kDirectory) + name;
    if (!matches(kMpiTemporary, path) && !matches(kUcxTemporary, path)) continue;
    if (change_time_of_own(path) >= job_began_) return true;
  }
  return false;
}

// One of UCX's that is only mapped may be another job's: its maker is the one that has it open.
void MpiSegments::note_those_held_by(pid_t rank) {
  for (const std::string& process : family_of(rank)) {
    for (const std::string& path : open_files(process)) {
      note_if(kMpiTemporary, path);
      note_if(kUcxTemporary, path);
    }
    for (const std::string& path : mapped_files(process)) note_if(kMpiTemporary, path);
  }
}

// The path ends at its first null byte.
void MpiSegments::note_if(const char* pattern, const std::string& path) {
  if (matches(pattern, path)) note(fmt::format("{}\n", base_name(path.c_str())));
}

void MpiSegments::note(const std::string& patterns) {
  const Fd list(open(list_path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (list && write_all(list.get(), patterns)) has_list_ = true;
}

void MpiSegments::remove_all_listed_in(const std::string& run_directory) {
  for (const std::string& name : list_directory(run_directory)) {
    if (name.ends_with(kListSuffix)) remove_listed(run_directory + '/' + name);
  }
}

}  // namespace convene::exec
