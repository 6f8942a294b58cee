#pragma once

#include "client/fabric/worker/pool.h"

namespace convene::fabric {

// Takes clients' connection requests in the first worker, and queues each for the worker that has
// the fewest clients. A queued request keeps the listener alive, as UCX needs.
class Listener : public std::enable_shared_from_this<Listener> {
 public:
  // Stops listening when the last reference goes.
  static std::shared_ptr<Listener> open(Core& core, WorkerPool& pool,
                                        const convene_listen_options_t& options);

  Listener(Core& core, WorkerPool& pool, const convene_listen_options_t& options);
  // Where a client on another host can connect.
  SocketAddress address() const;

 private:
  // How many clients each worker has. Clients may outlive the listener.
  using Loads = std::vector<std::atomic<uint32_t>>;

  void bind(const SocketAddress& address, const Url& url);
  void on_request(ucp_conn_request_h request);
  Admission admit(ucp_conn_request_h request, uint32_t worker);

  Core& core_;
  WorkerPool& pool_;
  const convene_listen_options_t options_;
  const std::shared_ptr<Loads> loads_;
  UcxListener socket_{[this](ucp_conn_request_h request) { on_request(request); }};
};

}  // namespace convene::fabric
