#include "daemon/front/pmix/library.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/system.h"
#include "daemon/front/pmix/admission/socket_owner.h"
#include "daemon/front/pmix/interpose.h"
#include "daemon/front/pmix/topology.h"

namespace convene::pmix {
namespace {

constexpr Millis kTimeForTrial = 60'000;
constexpr std::string_view kInstallPrefix = "PMIX_INSTALL_PREFIX=";

// libpmix reads its role from the environment, where an outer launcher may have left its own.
void prepare_environment(bool shared_store) {
  for (const std::string& entry : current_environment()) {
    // A libpmix that was moved after it was built, as in HPC-X, is told where it is.
    if (entry.starts_with(kInstallPrefix) && getenv(kLibraryVariable) != nullptr) continue;
    if (entry.starts_with("PMIX_") && !entry.starts_with("PMIX_MCA_")) {
      unsetenv(std::string(variable_name(entry)).c_str());
    }
  }
  // A libpmix that was copied into a pod lacks its plug-in for compression, which it can do
  // without.
  setenv("PMIX_MCA_pcompress_base_silence_warning", "1", 0);
  // Of the shared-memory stores only libpmix 4's ds21 is offered; clients without it use hash.
  setenv("PMIX_MCA_gds", shared_store ? "^ds12,shmem,shmem2,shmem3" : "hash", 1);
}

bool holds_socket(const std::string& process, const std::string& socket) {
  return std::ranges::any_of(list_directory(process + "/fd"), [&](const std::string& fd) {
    char target[64];
    const ssize_t size = readlink((process + "/fd/" + fd).c_str(), target, sizeof target);
    return size > 0 && std::string_view(target, size) == socket;
  });
}

// Its directory in /proc. The newest processes come last there, and the rank is one of them.
std::string process_at_other_end(int connection) {
  const std::string socket = fmt::format("socket:[{}]", inode_of_peer(connection).value_or(0));
  const std::vector<std::string> names = list_directory("/proc");
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (parse_number<pid_t>(*name) && holds_socket("/proc/" + *name, socket)) {
      return "/proc/" + *name;
    }
  }
  fail("the rank's process cannot be found in /proc");
}

std::string mapped_library(std::string_view maps, std::string_view name) {
  for (const std::string_view line : split(maps, '\n')) {
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    if (base_name(path).starts_with(name)) return std::string(path);
  }
  return {};
}

// A library that cannot be loaded ends a process before main(), so a child tries it first.
void try_library(std::vector<std::string> variables, const std::string& directory) {
  mkdir(directory.c_str(), S_IRWXU);
  variables.emplace_back("LD_BIND_NOW=1");
  Capture trial{{path_of_program("convene-pmix"), "--try", directory}, environment_with(variables)};
  run_and_capture({&trial, 1}, "", kTimeForTrial);
  if (trial.out != "ok\n") fail("{}", trial.err.empty() ? "it does not start" : trim(trial.err));
}

}  // namespace

Library::Library(pmix_server_module_t* callbacks, const std::string& name,
                 const std::string& directory, bool shared_store) {
  check_calls_are_bound_here();
  prepare_environment(shared_store);
  InfoList settings;
  settings.add(PMIX_SERVER_NSPACE, name).add_rank(PMIX_SERVER_RANK, 0);
  settings.add(PMIX_SERVER_TMPDIR, directory).add(PMIX_SYSTEM_TMPDIR, directory);
  settings.add(PMIX_HOSTNAME, host_name());
  add_shared_topology(settings);
  check(PMIx_server_init(callbacks, settings.array().data(), settings.array().size()),
        "start its server");
  check_listener_was_replaced();
}

Library::~Library() {
  PMIx_server_finalize();
}

// The library says "OpenPMIx 4.2.2 (PMIx Standard: ...)".
bool is_loaded_version(std::string_view version) {
  const std::vector<std::string_view> words = split(PMIx_Get_version(), ' ');
  return std::ranges::find(words, version) != words.end();
}

std::vector<std::string> variables_for_library_of(int connection, const std::string& directory) {
  const std::string process = process_at_other_end(connection);
  const std::string maps = read_file(process + "/maps").value_or("");
  const std::string library = mapped_library(maps, "libpmix.so");
  if (library.empty()) fail("the rank has no libpmix.so");
  if (access(library.c_str(), R_OK) != 0) fail_errno("cannot read " + printable(library));

  // libpmix is handed hwloc's structures, so the two must be a pair.
  std::vector<std::string> variables{
      fmt::format("{}={}", kLibraryVariable, library),
      fmt::format("LD_PRELOAD={} {}", library, mapped_library(maps, "libhwloc.so"))};
  const std::string environment = read_file(process + "/environ").value_or("");
  for (const std::string_view entry : split(environment, '\0')) {
    if (entry.starts_with("LD_LIBRARY_PATH=") || entry.starts_with(kInstallPrefix)) {
      variables.emplace_back(entry);
    }
  }
  try_library(variables, directory);
  return variables;
}

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> entries = current_environment();
  std::erase_if(entries, [&](const std::string& entry) {
    return find_variable(variables, variable_name(entry)).has_value();
  });
  entries.insert(entries.end(), variables.begin(), variables.end());
  return entries;
}

}  // namespace convene::pmix
