#include "client/cli/tree/remote.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/ssh.h"
#include "common/os/spawn.h"
#include "common/os/system.h"
#include "common/wire/relay.h"

namespace convene {
namespace {

constexpr Millis kLoginPatience = 6000;
constexpr std::size_t kLoginsAtOnce = 32;

using Words = std::vector<std::string>;

// In the order in which to try them. Many clusters allow only one of ssh and srun.
std::vector<Words> ways_to(const TreeEntry& tree) {
  const Words relay{tree.relay, tree.tmpdir, tree.id, std::to_string(tree.pid)};
  if (tree.host == host_name()) return {relay};
  std::string line = "exec";
  for (const std::string& word : relay) line += ' ' + shell_quote(word);
  std::vector<Words> ways{ssh_command({.dead_after = kLoginPatience / 2}, {tree.host}, line)};
  if (!tree.is_in_slurm_job) return ways;
  Words srun{"srun",
             "--jobid=" + tree.slurm_job,
             "--overlap",
             "--nodes=1",
             "--ntasks=1",
             "--nodelist=" + tree.host,
             "--job-name=convene-relay",
             "--gres=none",
             "--mpi=none",
             "--cpu-bind=none",
             "--chdir=/",
             "--unbuffered",
             "--quiet"};
  srun.insert(srun.end(), relay.begin(), relay.end());
  ways.insert(ways.begin(), srun);
  return ways;
}

// Those of another job that this command runs in would shape the step.
Words environment_without_slurm() {
  Words environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) {
    return (entry.starts_with("SLURM_") || entry.starts_with("SRUN_")) &&
           !entry.starts_with("SLURM_CONF");
  });
  return environment;
}

Relay try_way(const Words& words) try {
  auto [ours, theirs] = make_socket_pair();
  const Fd errors = memory_file_of("");
  const pid_t login = spawn_program(words, environment_without_slurm(),
                                    {{theirs.get(), theirs.get(), errors.get()}, true});
  if (login < 0) fail_errno("cannot run " + printable(words[0]));
  theirs.reset();
  const Deadline deadline(kLoginPatience);
  pollfd readable{ours.get(), POLLIN, 0};
  std::string line;
  // A byte at a time, so as to take nothing that follows the line.
  for (char byte = 0; !deadline.passed() && poll(&readable, 1, deadline.remaining()) > 0 &&
                      read(ours.get(), &byte, 1) == 1;) {
    line += byte;
    if (line.ends_with(wire::kRelayConnected)) return {std::move(ours)};
    if (line.ends_with(wire::kRelayFoundNothing)) return {.is_gone = true};
    if (byte == '\n') line.clear();
  }
  kill(login, SIGKILL);
  waitpid(login, nullptr, 0);
  lseek(errors.get(), 0, SEEK_SET);
  const std::string said = read_all(errors.get(), limits::kMiB).value_or("");
  return {.problem = trim(said).empty() ? words[0] + " gave no answer"
                                        : printable(trim(split(trim(said), '\n').back()))};
} catch (const Error& error) {
  return {.problem = error.what()};
}

}  // namespace

std::vector<Relay> open_relays(const std::vector<TreeEntry>& trees) {
  std::vector<Relay> relays(trees.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < trees.size(); i = next++) {
      for (const Words& way : ways_to(trees[i])) {
        relays[i] = try_way(way);
        if (relays[i].problem.empty()) break;
      }
    }
  };
  std::vector<std::thread> threads;
  while (threads.size() < std::min(trees.size(), kLoginsAtOnce)) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
  return relays;
}

}  // namespace convene
