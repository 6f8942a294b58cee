// convene-pmix hosts libpmix's server for one job on one host, and turns its callbacks into the
// requests of common/wire/rank_messages.h. The daemon starts it when a job needs it,
// with the listener as its standard input. See docs/mpi.md.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/base/error.h"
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

void run(bool shared_store) {
  std::signal(SIGPIPE, SIG_IGN);  // libpmix writes to ranks that may have died
  allow_a_descriptor_per_rank();
  Server server({required_variable("CONVENE_SOCKET"), required_variable("CONVENE_JOB"),
                 required_variable("CONVENE_JOB_DIR"), shared_store});
  server.serve(Fd(STDIN_FILENO));
}

}  // namespace
}  // namespace convene::pmix

int main(int argc, char** argv) {
  try {
    convene::pmix::run(argc > 1 && std::string_view(argv[1]) == "--shared-store");
  } catch (const convene::pmix::DaemonLink::Closed&) {
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
