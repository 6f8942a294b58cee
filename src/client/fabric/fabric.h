// libconvene-fabric, from the top down:
//
//   api.cpp   The C interface
//   fabric    One open fabric: what spans its workers, such as closing and withdrawing a region
//   worker/   Threads hand operations to a worker, which works on its links in turns
//   link/     One connection: its handshake, the requests that it makes and those that it serves
//   shared/   What all workers consult: the job, the regions, the handlers and the servers
//   ucx/      UCX's context, workers and listeners, with the workarounds that they need
//   wire/     Frames, sealing and addresses, as in docs/internals/fabric-wire.md. No UCX
//   base/     Failures, clocks, buffers, settings and operations
//
// Includes point downwards, except that a link reports to its worker.
#pragma once

#include "client/fabric/worker/listener.h"

namespace convene::fabric {

// Waits for an operation, and throws its failure.
void await(Operation& op);

// What a convene_fabric_t is. Thread-safe.
class Fabric {
 public:
  struct Address {
    std::string url;
    uint16_t port;
  };

  Fabric(convene_t* client, const convene_fabric_options_t& options);

  Core& core() { return core_; }
  WorkerPool& pool() { return pool_; }

  void connect_all();
  // Must come before the destructor.
  void close();

  void submit(const OperationPtr& op);

  void* add_region(std::string_view name, const Buffer& memory);
  void remove_region(std::string_view name);

  void listen(const convene_listen_options_t& options);
  const Address& address();
  convene_peer_t connect(std::string_view url, int milliseconds);
  convene_peer_t find(std::string_view name, int milliseconds);
  void begin_shutdown();
  bool wait_for_shutdown(Nanos deadline);

  void remove_links(const std::function<bool(const Link&)>& chosen);
  void check_peer(convene_peer_t peer) const;
  convene_path_t path(convene_peer_t peer);
  Counters counters();

 private:
  OperationPtr ping(convene_peer_t peer, int milliseconds);

  Core core_;
  WorkerPool pool_;
  const std::shared_ptr<Completion> drained_ = std::make_shared<Completion>();
  std::mutex mutex_;  // of the two below
  std::shared_ptr<Listener> listener_;
  std::optional<Address> address_;
};

}  // namespace convene::fabric
