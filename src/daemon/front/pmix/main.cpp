// convene-pmix hosts libpmix's server for one job on one host, and turns its callbacks into the
// requests of common/wire/rank_messages.h. The daemon starts it when a job needs it,
// with the listener as its standard input. See docs/internals/mpi-support.md.
//
//   convene-pmix [--shared-store]
//   convene-pmix --try DIRECTORY    prints "ok" if the libpmix that is loaded can be hosted
//   convene-pmix --resume FD...     after a change of libpmix, with the connections that wait
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/front/pmix/server.h"

namespace convene::pmix {
namespace {

std::string required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) fail("{} is not set: only convened starts convene-pmix", name);
  return value;
}

void allow_a_descriptor_per_rank() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void try_to_host(const std::string& directory) {
  const Library library(callbacks(), "convene-trial", directory, false);
  write_all(STDOUT_FILENO, "ok\n");  // at once, since what libpmix does as it ends does not count
}

[[noreturn]] void resume_with(const Server::OtherLibrary& other, const Gate& gate) {
  std::vector<std::string> words{path_of_program("convene-pmix"), "--resume"};
  for (const Fd& connection : gate.waiting()) {
    if (connection && fcntl(connection.get(), F_SETFD, 0) == 0) {
      words.push_back(std::to_string(connection.get()));
    }
  }
  execve(words[0].c_str(), c_strings(words).data(),
         c_strings(environment_with(other.variables)).data());
  fail_errno("cannot start afresh with the ranks' libpmix");
}

void run(const std::vector<std::string>& words) {
  const std::string mode = words.empty() ? "" : words[0];
  if (mode == "--try" && words.size() == 2) return try_to_host(words[1]);
  std::signal(SIGPIPE, SIG_IGN);  // libpmix writes to ranks that may have died
  allow_a_descriptor_per_rank();
  std::vector<Fd> waiting;
  for (std::size_t i = 1; mode == "--resume" && i < words.size(); ++i) {
    waiting.emplace_back(parse_number<int>(words[i]).value_or(-1));
  }
  Gate gate(Fd(STDIN_FILENO), std::move(waiting));
  try {
    Server({required_variable("CONVENE_SOCKET"), required_variable("CONVENE_JOB"),
            required_variable("CONVENE_JOB_DIR"), required_variable("CONVENE_JOB_WDIR"),
            mode == "--shared-store"})
        .serve(gate);
  } catch (const Server::OtherLibrary& other) {
    resume_with(other, gate);
  }
}

}  // namespace
}  // namespace convene::pmix

int main(int argc, char** argv) {
  try {
    convene::pmix::run({argv + 1, argv + argc});
    return 0;
  } catch (const convene::pmix::DaemonLink::Closed&) {
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
