#include "daemon/front/pmix/server.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/front/pmix/gate.h"
#include "daemon/front/pmix/interpose.h"
#include "daemon/front/pmix/topology.h"

namespace convene::pmix {
namespace {

// libpmix reads its role from the environment, where an outer launcher may have left its own.
void prepare_environment() {
  for (const std::string& entry : current_environment()) {
    if (entry.starts_with("PMIX_") && !entry.starts_with("PMIX_MCA_")) {
      unsetenv(std::string(variable_name(entry)).c_str());
    }
  }
  setenv("PMIX_MCA_gds", "hash", 1);
}

}  // namespace

Server::Server(const std::string& daemon_socket, const std::string& job_id,
               const std::string& directory)
    : link(daemon_socket, job_id) {
  prepare_environment();
  InfoList settings;
  settings.add(PMIX_SERVER_NSPACE, "convene-server-" + job_id).add_rank(PMIX_SERVER_RANK, 0);
  settings.add(PMIX_SERVER_TMPDIR, directory).add(PMIX_SYSTEM_TMPDIR, directory);
  settings.add(PMIX_HOSTNAME, host_name());
  add_shared_topology(settings);
  check(PMIx_server_init(callbacks_for(*this), settings.array().data(), settings.array().size()),
        "start its server");
  if (!listener_was_replaced()) {
    fail("{} does not call listen() as libpmix 4 and 5 do", PMIx_Get_version());
  }
  link.on_wanted(
      [this](const wire::Wanted& wanted) { agenda.post([this, wanted] { modex.serve(wanted); }); });
  namespaces.register_own(directory);
}

Server::~Server() {
  PMIx_server_finalize();
}

void Server::serve(Fd listener) {
  const wire::IdentReply& self = link.identity();
  const auto admit = [&](const Greeting& greeting, Fd connection) {
    if (namespaces.job_of(greeting.name_space) != self.job) return;
    if (!self.local_ranks.contains(greeting.rank)) return;
    // Written first, so that the daemon cannot learn of the rank's exit before it.
    link.request(greeting.rank, wire::Join{});
    link.write();
    hand_to_libpmix(std::move(connection));
  };
  Gate gate(std::move(listener), self.local_ranks.size(), admit);

  link.read();
  for (std::vector<pollfd> polls;;) {
    const int timeout = agenda.run_due();
    link.write();
    polls = {{link.fd(), link.poll_events(), 0}, {agenda.fd(), POLLIN, 0}};
    gate.add_polls(polls);
    if (poll(polls.data(), polls.size(), timeout) < 0 && errno != EINTR) fail_errno("poll");
    if (polls[0].revents != 0) link.read();
    gate.on_polled(std::span(polls).subspan(2));
  }
}

}  // namespace convene::pmix
