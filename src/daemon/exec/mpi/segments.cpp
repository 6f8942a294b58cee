#include "daemon/exec/mpi/segments.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

constexpr std::string_view kDirectory = "/dev/shm/";
constexpr std::string_view kListSuffix = ".segments";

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

// The file's name, if `text` starts with a path that one of the libraries has from mkstemp().
std::string_view temporary_segment(std::string_view text) {
  constexpr std::size_t kRandomLetters = 6;
  if (!text.starts_with(kDirectory)) return {};
  const std::string_view name = text.substr(kDirectory.size(), text.find('\0') - kDirectory.size());
  for (const std::string_view stem : {"mpich_shar_tmp", "mpich_s_shar_tmp", "Intel_MPI_"}) {
    if (name.starts_with(stem) && name.size() == stem.size() + kRandomLetters &&
        std::all_of(name.begin() + stem.size(), name.end(),
                    [](unsigned char letter) { return std::isalnum(letter); })) {
      return name;
    }
  }
  return {};
}

void remove_listed(const std::string& list_path) {
  const std::string list = read_file(list_path).value_or("");
  const std::vector<std::string> names = list_directory(std::string(kDirectory));
  for (const std::string_view line : split(list, '\n')) {
    const std::string pattern(line);
    for (const std::string& name : names) {
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) != 0) continue;
      const std::string path = std::string(kDirectory) + name;
      struct stat facts {};
      if (lstat(path.c_str(), &facts) == 0 && facts.st_uid == geteuid()) unlink(path.c_str());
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
  const std::string decoded = is_hex_path ? from_hex(value).value_or("") : "";
  const std::string_view name = temporary_segment(is_hex_path ? decoded : value);
  if (!name.empty()) note(fmt::format("{}\n", name));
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
