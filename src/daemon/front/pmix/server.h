#pragma once

#include "common/hosts/spawn_info.h"
#include "daemon/front/pmix/gate.h"
#include "daemon/front/pmix/groups.h"
#include "daemon/front/pmix/library.h"
#include "daemon/front/pmix/modex.h"
#include "daemon/front/pmix/names.h"

namespace convene::pmix {

// libpmix's server, hosted for one job on this host. There can be one in a process.
struct Server {
  struct Settings {
    std::string daemon_socket;
    std::string job_id;
    std::string directory;          // for libpmix's and Open MPI's files
    std::string working_directory;  // the job's
    bool shared_store;
  };
  // Thrown before any rank is admitted, if the process is to start afresh with these variables.
  struct OtherLibrary {
    std::vector<std::string> variables;
  };

  explicit Server(Settings given);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Ends by throwing: DaemonLink::Closed when the job is over, or OtherLibrary.
  [[noreturn]] void serve(Gate& gate);
  // `done` gets the new job's name, or a failure, whose cause goes to the rank's standard error.
  void spawn(Rank rank, SpawnRequest request, std::function<void(pmix_status_t, std::string)> done);
  // Says once, if it is so, that the ranks' libpmix is not the one that serves them.
  void warn_of_other_library();

  const Settings settings;
  Agenda agenda;
  DaemonLink link;
  Namespaces namespaces{link};
  Deaths deaths{link, namespaces, agenda};
  Fences fences{link, namespaces, deaths, agenda};
  Modex modex{link, namespaces, fences, agenda};
  Names names{link};
  Groups groups;

 private:
  void admit(const Greeting& greeting, Fd& connection);
  void choose_library(const Greeting& greeting, const Fd& connection);
  [[noreturn]] void run_loop(Gate& gate);

  Library library_;  // last, since its thread calls the others
  bool has_chosen_library_ = false;
  std::string other_library_warning_;
};

// The functions through which libpmix reaches the server.
pmix_server_module_t* callbacks(Server* server = nullptr);

}  // namespace convene::pmix
