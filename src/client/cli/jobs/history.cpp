#include "client/cli/jobs/history.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kFileBytes = 512 * limits::kKiB;  // there are two such files
constexpr std::size_t kTextBytes = 1024;                // of a name, a command or a message
constexpr int kLockTries = 200;
constexpr const char* kNewer = "/history.jsonl";
constexpr const char* kOlder = "/history.old.jsonl";

Fd open_to_append(const std::string& directory) {
  const std::string path = directory + kNewer;
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC;
  Fd file(open(path.c_str(), kFlags, 0600));
  if (file || errno != ENOENT) return file;
  make_directories(directory, 0700);
  return Fd(open(path.c_str(), kFlags, 0600));
}

// The lock makes appending safe on NFS. A writer that is stopped must not hold up a job, so past a
// short wait the line is written without it. False if another writer still holds it.
bool lock_briefly(const Fd& file) {
  for (int tries = 0; tries < kLockTries; ++tries) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    poll(nullptr, 0, 1);
  }
  return false;
}

// Writing past `ulimit -f` would raise SIGXFSZ.
bool may_grow_to(std::size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void append_line(const std::string& directory, const std::string& line) {
  const std::string path = directory + kNewer;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Fd file = open_to_append(directory);
    if (!file) return;
    const bool may_rotate = lock_briefly(file);
    struct stat opened {};
    struct stat named {};
    if (fstat(file.get(), &opened) != 0 || !S_ISREG(opened.st_mode)) return;
    const std::size_t size = opened.st_size + line.size();
    if (size <= (may_rotate ? kFileBytes : 2 * kFileBytes)) {
      if (may_grow_to(size)) write_all(file.get(), line);
      return;
    }
    if (!may_rotate) return;
    // Another writer may have put a new file in its place already.
    if (stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) {
      rename(path.c_str(), (directory + kOlder).c_str());
    }
  }
}

wire::JobSummary shortened(const wire::JobSummary& job) {
  wire::JobSummary kept{.id = job.id,
                        .name = job.name.substr(0, kTextBytes),
                        .state = wire::JobState::ended,
                        .size = job.size,
                        .cause = job.cause,
                        .submitted_at = job.submitted_at,
                        .started_at = job.started_at,
                        .ended_at = job.ended_at};
  kept.cause.message.resize(std::min(kept.cause.message.size(), kTextBytes));
  std::size_t room = kTextBytes;
  for (const std::string& word : job.command) {
    kept.command.push_back(word.size() < room ? word : word.substr(0, room) + "...");
    if (word.size() >= room) break;
    room -= word.size() + 1;
  }
  return kept;
}

wire::JobSummary job_from(const Json& record) {
  wire::JobSummary job{.id = record["id"].text(),
                       .name = record["name"].text(),
                       .state = wire::JobState::ended,
                       .size = static_cast<std::uint32_t>(record["size"].integer()),
                       .submitted_at = record["submitted_at"].integer(),
                       .started_at = record["started_at"].integer(),
                       .ended_at = record["ended_at"].integer()};
  for (const Json& word : record["command"].elements()) job.command.push_back(word.text());
  const Json cause = record["cause"];
  job.cause = {.kind = cause["kind"].text(),
               .status = static_cast<std::int32_t>(record["exit_status"].integer()),
               .message = cause["message"].text()};
  return job;
}

std::string read_regular_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return read_all(file.get(), 4 * kFileBytes).value_or("");
}

}  // namespace

// The XDG specification has relative paths ignored.
std::string state_directory() {
  const char* state = getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string(state) + "/convene";
  const char* home = getenv("HOME");
  return home != nullptr && *home == '/' ? std::string(home) + "/.local/state/convene" : "";
}

void record_in_history(const wire::JobSummary& job) noexcept {
  try {
    const std::string directory = state_directory();
    if (directory.empty()) return;
    // The first newline ends whatever a killed writer left.
    append_line(directory, '\n' + json_of(shortened(job)).set("version", kFormatVersion).dump());
  } catch (const std::exception&) {
    return;
  }
}

std::vector<wire::JobSummary> read_history() {
  std::vector<wire::JobSummary> jobs;
  const std::string directory = state_directory();
  if (directory.empty()) return jobs;
  for (const char* name : {kOlder, kNewer}) {
    const std::string text = read_regular_file(directory + name);
    for (const std::string_view line : split(text, '\n')) {
      if (line.empty()) continue;
      const Json record = Json::parse(line);
      if (record["version"].integer() == kFormatVersion) jobs.push_back(job_from(record));
    }
  }
  return jobs;
}

std::optional<wire::JobSummary> find_in_history(std::string_view id_or_name) {
  std::vector<wire::JobSummary> jobs = read_history();
  const auto found = std::find_if(jobs.rbegin(), jobs.rend(), [&](const wire::JobSummary& job) {
    return job.id == id_or_name || display_name(job) == id_or_name;
  });
  if (found == jobs.rend()) return std::nullopt;
  return std::move(*found);
}

}  // namespace convene
