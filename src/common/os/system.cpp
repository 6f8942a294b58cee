#include "common/os/system.h"

#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "common/base/error.h"

namespace convene {
namespace {

std::int64_t micros_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::int64_t{now.tv_sec} * 1000000 + now.tv_nsec / 1000;
}

std::string own_directory() {
  char path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  if (length <= 0) fail_errno("cannot read /proc/self/exe");
  const std::string_view own(path, length);
  return std::string(own.substr(0, own.rfind('/')));
}

}  // namespace

std::int64_t monotonic_micros() {
  return micros_of(CLOCK_MONOTONIC);
}

Millis unix_millis() {
  return micros_of(CLOCK_REALTIME) / 1000;
}

Deadline::Deadline(Millis limit)
    : end_micros_(limit < 0 ? -1 : monotonic_micros() + 1000 * std::min<Millis>(limit, 1LL << 50)) {
}

int Deadline::remaining() const {
  if (end_micros_ < 0) return -1;
  const Millis left = (end_micros_ - monotonic_micros() + 999) / 1000;
  return static_cast<int>(std::clamp<Millis>(left, 0, INT_MAX));
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

std::uint32_t usable_cpu_count() {
  cpu_set_t sets[8];  // room for 8,192 CPUs
  if (sched_getaffinity(0, sizeof sets, sets) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets);
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) fail_errno("cannot get random bytes");
  return bytes;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string path_of_program(std::string_view name) {
  static const std::string directory = own_directory();
  constexpr std::string_view kPrivate = "/libexec/convene";
  const bool is_public = name == "convene" || name == "convened";
  if (directory.ends_with(kPrivate) != is_public) return fmt::format("{}/{}", directory, name);
  if (is_public) {
    return fmt::format("{}/bin/{}", directory.substr(0, directory.size() - kPrivate.size()), name);
  }
  return fmt::format("{}{}/{}", directory.substr(0, directory.rfind('/')), kPrivate, name);
}

}  // namespace convene
