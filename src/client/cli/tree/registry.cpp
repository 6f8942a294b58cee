#include "client/cli/tree/registry.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "client/cli/tree/state_directory.h"
#include "client/display/json.h"
#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "common/os/this_process.h"

namespace convene {
namespace {

constexpr int kEntryVersion = 1;

std::string trees_directory(const std::string& state = state_directory()) {
  return (state.empty() ? "/dev/null" : state) + "/trees";
}

bool has_hung_up_within(const Fd& socket, Millis time) {
  pollfd other_end{socket.get(), POLLIN, 0};
  return poll(&other_end, 1, static_cast<int>(time)) > 0;
}

}  // namespace

TreeEntry describe_own_tree(std::string id, std::string pool, std::string name, std::int64_t pid) {
  return {std::move(id),
          std::move(pool),
          std::move(name),
          variable_or("SLURM_JOB_ID"),
          host_name(),
          !variable_or("SLURMD_NODENAME").empty(),
          pid,
          path_of_program("convene-relay"),
          run_directory_base()};
}

void register_tree(const TreeEntry& entry) {
  const Json json = Json::object({{"version", kEntryVersion},
                                  {"pool", entry.pool},
                                  {"name", entry.name},
                                  {"slurm_job", entry.slurm_job},
                                  {"host", entry.host},
                                  {"in_slurm_job", entry.is_in_slurm_job},
                                  {"pid", entry.pid},
                                  {"relay", entry.relay},
                                  {"tmpdir", entry.tmpdir}});
  make_directories(trees_directory(), 0700);
  replace_file(trees_directory() + '/' + entry.id, json.dump());
}

void unregister_tree(const std::string& id) {
  unlink((trees_directory() + '/' + id).c_str());
}

bool is_registered(const std::string& state_directory, std::string_view id) {
  return access(fmt::format("{}/{}", trees_directory(state_directory), id).c_str(), F_OK) == 0;
}

std::vector<TreeEntry> list_registered_trees() {
  std::vector<TreeEntry> entries;
  for (const std::string& id : list_directory(trees_directory())) {
    const std::string path = trees_directory() + '/' + id;
    struct stat facts {};
    // It names a program to run, so only the user's own file counts.
    if (id.find('.') != std::string::npos || lstat(path.c_str(), &facts) != 0 ||
        !S_ISREG(facts.st_mode) || facts.st_uid != geteuid()) {
      continue;
    }
    const Json json = Json::parse(read_file(path, limits::kMiB).value_or(""));
    if (json["version"].integer() != kEntryVersion || json["host"].text().starts_with('-'))
      continue;
    entries.push_back({id, json["pool"].text(), json["name"].text(), json["slurm_job"].text(),
                       json["host"].text(), json["in_slurm_job"].is_true(), json["pid"].integer(),
                       json["relay"].text(), json["tmpdir"].text(),
                       unix_millis() - facts.st_mtime * 1000});
  }
  return entries;
}

Registration::Registration(TreeEntry entry) {
  try {
    auto [ours, theirs] = make_socket_pair();
    std::thread([entry = std::move(entry), owner = std::move(theirs)] {
      do {
        register_tree(entry);
      } while (!has_hung_up_within(owner, kRefresh));
      unregister_tree(entry.id);
    }).detach();
    thread_ = std::move(ours);
  } catch (const std::exception&) {
    return;  // the job runs all the same
  }
}

Registration::~Registration() {
  constexpr Millis kPatience = 1000;
  if (thread_ && shutdown(thread_.get(), SHUT_WR) == 0) has_hung_up_within(thread_, kPatience);
}

}  // namespace convene
