#pragma once

#include "client/fabric/ucx/worker.h"
#include "client/fabric/wire/url.h"

namespace convene::fabric {

// A listening socket of a UCX worker. It must outlive the requests that it has given out.
class UcxListener {
 public:
  // Runs inside UCX, so it may only queue the request or reject it.
  using OnRequest = std::function<void(ucp_conn_request_h)>;

  explicit UcxListener(OnRequest on_request) : on_request_(std::move(on_request)) {}

  ucs_status_t bind(UcxWorker& worker, const SocketAddress& address);
  // With the port that the kernel chose.
  const SocketAddress& address() const { return address_; }
  void reject(ucp_conn_request_h request) { ucp_listener_reject(listener_.get(), request); }

 private:
  OnRequest on_request_;
  SocketAddress address_;
  std::unique_ptr<ucp_listener, decltype(&ucp_listener_destroy)> listener_{nullptr,
                                                                           ucp_listener_destroy};
};

}  // namespace convene::fabric
