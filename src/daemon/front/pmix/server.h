#pragma once

#include "daemon/front/pmix/gate.h"
#include "daemon/front/pmix/groups.h"
#include "daemon/front/pmix/modex.h"
#include "daemon/front/pmix/names.h"

namespace convene::pmix {

// libpmix's server, hosted for one job on this host. There can be one in a process.
struct Server {
  struct Settings {
    std::string daemon_socket;
    std::string job_id;
    std::string directory;
    bool shared_store;
  };

  explicit Server(const Settings& given);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // libpmix removes the files that ranks asked it to.
  ~Server();

  // Ends by throwing: DaemonLink::Closed when the job is over.
  [[noreturn]] void serve(Fd listener);

  Agenda agenda;
  DaemonLink link;
  Namespaces namespaces{link};
  Fences fences{link, namespaces, agenda};
  Modex modex{link, namespaces, fences, agenda};
  Names names{link};
  Groups groups;

 private:
  void admit(const Greeting& greeting, Fd& connection);
  [[noreturn]] void run_loop(Gate& gate);
};

// The functions through which libpmix reaches `server`.
pmix_server_module_t* callbacks_for(Server& server);

}  // namespace convene::pmix
