#include "client/cli/torchrun/ranks.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/torchrun/python.h"
#include "client/cli/torchrun/words.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/this_process.h"

namespace convene::torchrun {
namespace {

constexpr std::string_view kSignalsPassedOn[] = {"SIGTERM", "SIGINT",  "SIGHUP",  "SIGQUIT",
                                                 "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGURG"};

std::vector<std::string> read_command(const Arguments& line) {
  std::vector<std::string> command = line.operands();
  if (command.empty()) {
    fail("no script was given\nfor example: convene-torchrun --nproc-per-node 4 train.py");
  }
  for (const std::string& word : command) {
    if (word.find("${local_rank}") == SIZE_MAX && word.find("$local_rank") == SIZE_MAX) continue;
    fail("cannot fill in torchrun's ${{local_rank}} in '{}'\nread the variable LOCAL_RANK instead",
         excerpt(word));
  }
  const bool is_module = line.has("--module") && !line.has("--run-path");
  if (line.has("--no-python") && !line.has("--run-path")) {
    if (is_module) fail("--module needs Python, so it cannot go with --no-python");
    return command;
  }
  if (is_module) command.insert(command.begin(), "-m");
  command.insert(command.begin(), {find_python(), "-u"});
  return command;
}

void check_signals(const Arguments& line) {
  const std::string list = value_of(line, "--signals-to-handle");
  for (const std::string_view name : split(list, ',')) {
    if (trim(name).empty() || std::ranges::count(kSignalsPassedOn, trim(name)) > 0) continue;
    fail("--signals-to-handle names {}, which convene does not pass on\nuse `convene kill -s {}`",
         excerpt(name), excerpt(name));
  }
}

void read_grace(const Arguments& line, wire::JobSpec& job) {
  const std::string seconds = variable_or("TORCH_ELASTIC_SHUTDOWN_TIMEOUT");
  if (line.has("--shutdown-timeout") || seconds.empty()) {
    job.grace = line.duration("--shutdown-timeout", job.grace);
  } else if (const auto grace = parse_duration(seconds)) {
    job.grace = *grace;
  } else {
    fail("TORCH_ELASTIC_SHUTDOWN_TIMEOUT needs seconds, not '{}'", excerpt(seconds));
  }
}

void set_variables(const Arguments& line, RunOptions& options) {
  // `convene run` lets the user's values stand, but torchrun replaces them. An exported MASTER_PORT
  // is often the very port at which the hosts meet.
  for (const char* name : {"MASTER_ADDR", "MASTER_PORT", "ROLE_NAME", "TORCHELASTIC_ERROR_FILE"}) {
    unsetenv(name);
  }
  // These two go into this process, since each copy's host has its own.
  if (line.has("--role")) setenv("ROLE_NAME", line.all("--role").back().c_str(), 1);
  if (options.hosts.ranks_per_host != 1) setenv("OMP_NUM_THREADS", "1", 0);
  if (const std::string id = value_of(line, "--rdzv-id");
      !id.empty() && !line.has("--standalone")) {
    options.job.programs.front().env.push_back("TORCHELASTIC_RUN_ID=" + id);
  }
  options.job.environment.default_threads = false;
}

}  // namespace

void read_ranks(const Arguments& line, RunOptions& options) {
  options.job.programs.front().argv = read_command(line);
  set_variables(line, options);
  check_signals(line);
  read_grace(line, options.job);
  options.max_restarts = line.number("--max-restarts", 0, 0);
  if (line.has("--virtual-local-rank")) {
    options.job.binding.gpus_per_rank = 1;
    options.job.binding.bind_to = "none";
  }
}

}  // namespace convene::torchrun
