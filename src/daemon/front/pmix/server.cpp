#include "daemon/front/pmix/server.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/front/pmix/interpose.h"
#include "daemon/front/pmix/topology.h"

namespace convene::pmix {
namespace {

// libpmix reads its role from the environment, where an outer launcher may have left its own.
void prepare_environment(bool shared_store) {
  for (const std::string& entry : current_environment()) {
    if (entry.starts_with("PMIX_") && !entry.starts_with("PMIX_MCA_")) {
      unsetenv(std::string(variable_name(entry)).c_str());
    }
  }
  // Of the shared-memory stores only libpmix 4's ds21 is offered; clients without it use hash.
  setenv("PMIX_MCA_gds", shared_store ? "^ds12,shmem,shmem2,shmem3" : "hash", 1);
}

// libpmix tells where its store is only through the variables that it would give a rank.
std::string store_directory(const pmix_proc_t& rank) {
  char** entries = nullptr;
  check(PMIx_server_setup_fork(&rank, &entries), "list a rank's variables");
  const std::vector<std::string> variables = words_of(entries);
  for (std::size_t i = 0; i < variables.size(); ++i) free(entries[i]);
  free(entries);
  return std::string(find_variable(variables, "PMIX_DSTORE_21_BASE_PATH").value_or(""));
}

// libpmix cannot forget what a rank's earlier program put. That does no harm if the next program
// replaces it and waits in a fence before it reads; with this setting Open MPI does not, and hangs.
void check_for_further_program(Rank rank) {
  constexpr char kSetting[] = "OMPI_MCA_pmix_base_async_modex";
  const char* value = getenv(kSetting);
  const std::string setting = lower_case(trim(value != nullptr ? value : ""));
  for (const char* off : {"", "0", "f", "false", "n", "no", "disabled"}) {
    if (setting == off) return;
  }
  fail(
      "rank {} starts a further MPI program, which would read the addresses of the one before; "
      "unset {}, or give each program a `convene run` of its own",
      rank, kSetting);
}

}  // namespace

Server::Server(const Settings& given) : link(given.daemon_socket, given.job_id) {
  prepare_environment(given.shared_store);
  InfoList settings;
  settings.add(PMIX_SERVER_NSPACE, "convene-server-" + given.job_id).add_rank(PMIX_SERVER_RANK, 0);
  settings.add(PMIX_SERVER_TMPDIR, given.directory).add(PMIX_SYSTEM_TMPDIR, given.directory);
  settings.add(PMIX_HOSTNAME, host_name());
  add_shared_topology(settings);
  check(PMIx_server_init(callbacks_for(*this), settings.array().data(), settings.array().size()),
        "start its server");
  if (!listener_was_replaced()) {
    fail("{} does not call listen() as libpmix 4 and 5 do", PMIx_Get_version());
  }
  link.on_wanted(
      [this](const wire::Wanted& wanted) { agenda.post([this, wanted] { modex.serve(wanted); }); });
  namespaces.register_own(given.directory);
  const pmix_proc_t rank = make_proc(wire::job_name(given.job_id), link.any_rank());
  link.request(rank.rank, wire::Ready{given.shared_store ? store_directory(rank) : ""});
}

Server::~Server() {
  PMIx_server_finalize();
}

void Server::serve(Fd listener) {
  Gate gate(std::move(listener), link.identity().local_ranks.size(),
            [this](const Greeting& greeting, Fd& connection) { admit(greeting, connection); });
  try {
    run_loop(gate);
  } catch (const Error& error) {
    link.give_up(error.what());
  }
}

void Server::admit(const Greeting& greeting, Fd& connection) {
  const wire::IdentReply& self = link.identity();
  if (namespaces.job_of(greeting.name_space) != self.job) return;
  if (!self.local_ranks.contains(greeting.rank)) return;
  if (link.has_finalized_before(greeting.rank)) check_for_further_program(greeting.rank);
  link.join(greeting.rank);
  hand_to_libpmix(std::move(connection), greeting.rank);
}

void Server::run_loop(Gate& gate) {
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
