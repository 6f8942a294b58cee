// What a daemon knows when it starts a job's ranks, and from which it makes their variables.
#pragma once

#include <memory>

#include "common/wire/control_messages.h"

namespace convene::exec {

namespace python {
class WarmJob;
}

// What the daemon knows of its own host.
struct HostFacts {
  std::string tree_id;
  HostIndex index = 0;
  std::string run_directory;
  std::uint32_t cpus = 1;
  std::string address;  // at which other hosts reach this one, once that is known
};

// What is the same for all of a job's ranks on this host.
struct JobFacts {
  std::string id;
  RankSet local;
  std::uint32_t node_rank = 0;
  std::uint32_t node_count = 0;
  std::uint32_t universe_size = 0;
  std::shared_ptr<const wire::TreeSpec> tree;
  std::string master_address;
  std::uint16_t master_port = 0;
  bool has_torch_store = false;
  std::uint16_t pmix_port = 0;  // 0 if there is no loopback interface to listen on
  std::string pmix_store;       // the directory of libpmix's shared-memory store, if there is one
  bool needs_hwloc_plugins = true;
  bool pmi_on_terminal = false;           // so that it outlasts a program's shutdown()
  std::shared_ptr<python::WarmJob> warm;  // with --preimport
};

}  // namespace convene::exec
