#include "daemon/front/pmix/server.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/front/pmix/interpose.h"

namespace convene::pmix {
namespace {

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
  check_reads_came_here();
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

Server::Server(Settings given)
    : settings(std::move(given)),
      link(settings.daemon_socket, settings.job_id),
      library_(callbacks(this), "convene-server-" + settings.job_id, settings.directory,
               settings.shared_store) {
  link.on_wanted(
      [this](const wire::Wanted& wanted) { agenda.post([this, wanted] { modex.serve(wanted); }); });
  link.on_deaths([this](const wire::DeathNotice& notice) {
    deaths.announce(notice);
    fences.on_deaths();
  });
  namespaces.register_own(settings.directory);
  const pmix_proc_t rank = make_proc(wire::job_name(settings.job_id), link.any_rank());
  link.request(rank.rank, wire::Ready{settings.shared_store ? store_directory(rank) : ""});
}

void Server::serve(Gate& gate) {
  gate.open(link.identity().local_ranks.size(),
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
  if (!std::exchange(has_chosen_library_, true)) choose_library(greeting, connection);
  if (link.has_finalized_before(greeting.rank)) check_for_further_program(greeting.rank);
  deaths.check_none_has_died();
  link.join(greeting.rank);
  hand_to_libpmix(std::move(connection), greeting.rank);
}

void Server::choose_library(const Greeting& greeting, const Fd& connection) {
  if (getenv(kLibraryVariable) != nullptr || is_loaded_version(greeting.version)) return;
  // A client of libpmix 4 has attached to the shared store already, and an older one has no groups.
  if (greeting.version < (settings.shared_store ? "5" : "4")) return;
  try {
    throw OtherLibrary{variables_for_library_of(connection.get(), settings.directory + "/trial")};
  } catch (const Error& error) {
    other_library_warning_ = fmt::format(
        "convene: groups and MPI sessions may fail, since the ranks' libpmix {} cannot serve them: "
        "{}\nconvene:   set {} to a copy of it that runs on this host\n",
        printable(greeting.version), error.what(), kLibraryVariable);
  }
}

void Server::warn_of_other_library() {
  if (other_library_warning_.empty()) return;
  link.request(link.any_rank(), wire::Log{std::exchange(other_library_warning_, {})});
}

void Server::spawn(Rank rank, SpawnRequest request,
                   std::function<void(pmix_status_t, std::string)> done) {
  const auto on_reply = [=, this](const wire::Reply& reply, Fd) {
    if (reply.failed()) {
      return link.request(rank, wire::Log{spawn_failure_text(reply.message)},
                          [=](const wire::Reply&, Fd) { done(to_pmix(reply.status), {}); });
    }
    const JobNumber job = wire::job_number(link.identity().tree, reply.value.view());
    // A job that has ended already cannot be registered, but it was spawned all the same.
    namespaces.require({job},
                       [=, this](pmix_status_t) { done(PMIX_SUCCESS, namespaces.name_of(job)); });
  };
  try {
    request.directory = settings.working_directory;
    request.apply_info();
  } catch (const Error& error) {
    return on_reply({Status::spawn_failed, error.what()}, {});
  }
  for (wire::Program& program : request.spawn.programs) {
    program.env.insert(program.env.begin(), namespaces.transport_key_for_children());
  }
  link.request(rank, request.spawn, on_reply);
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
