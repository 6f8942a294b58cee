#include "client/fabric/worker/listener.h"

#include <unistd.h>

#include <numeric>

namespace convene::fabric {
namespace {

constexpr uint32_t kDefaultMaxClients = 1024;

// The errno of binding the address. UCX would print an error for every busy port of a range.
int probe(const SocketAddress& address) {
  const int descriptor = socket(address.get()->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return errno;
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(descriptor, address.get(), address.size()) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

// The address of the first interface that leads off this host, in place of "any".
SocketAddress reachable(const SocketAddress& bound, const Transports& transports) {
  if (!bound.is_any()) return bound;
  for (const auto& interfaces : {transports.tcp, Interface::list()}) {
    for (const Interface& interface : interfaces) {
      if (!interface.is_loopback()) return {interface, bound.port()};
    }
  }
  return SocketAddress::resolve("127.0.0.1", bound.port());
}

}  // namespace

Listener::Listener(Core& core, WorkerPool& pool, const convene_listen_options_t& options)
    : core_(core), pool_(pool), options_(options), loads_(std::make_shared<Loads>(pool.size())) {}

std::shared_ptr<Listener> Listener::open(Core& core, WorkerPool& pool,
                                         const convene_listen_options_t& options) {
  const Url url = Url::parse(options.url ? options.url : "");
  SocketAddress address = SocketAddress::resolve(url.host, 0);
  if (address.is_any() && address.get()->sa_family == AF_INET) {
    address = core.context.transports().any_address();
  }
  const auto close_in_turn = [&pool](Listener* closing) {
    pool[0].post([closing] { delete closing; });
  };
  std::shared_ptr<Listener> listener(new Listener(core, pool, options), close_in_turn);
  pool.run(pool[0], [&] { listener->bind(address, url); });
  return listener;
}

void Listener::bind(const SocketAddress& address, const Url& url) {
  std::string reason;
  for (uint32_t port = url.first_port; port <= url.last_port; ++port) {
    const SocketAddress candidate = address.with_port(static_cast<uint16_t>(port));
    const int error = probe(candidate);
    const ucs_status_t status = error == 0 ? socket_.bind(pool_[0].ucx(), candidate) : UCS_ERR_BUSY;
    if (status == UCS_OK) return;
    reason = error != 0 ? describe_errno(error) : ucs_status_string(status);
    if (status != UCS_ERR_BUSY || error == EADDRNOTAVAIL) break;
  }
  const std::string last = url.last_port > url.first_port ? fmt::format("-{}", url.last_port) : "";
  throw Failure(CONVENE_ERR_ADDRESS, "cannot listen on {}{}: {}",
                address.with_port(url.first_port).url(), last, reason);
}

SocketAddress Listener::address() const {
  return reachable(socket_.address(), core_.context.transports());
}

void Listener::on_request(ucp_conn_request_h request) {
  const auto self = weak_from_this().lock();
  const uint32_t clients = std::accumulate(loads_->begin(), loads_->end(), 0U);
  if (!self || core_.stopping ||
      clients >= (options_.max_clients ? options_.max_clients : kDefaultMaxClients)) {
    socket_.reject(request);
    return;
  }
  const auto index =
      static_cast<uint32_t>(std::min_element(loads_->begin(), loads_->end()) - loads_->begin());
  pool_[index].post([self, request, worker = &pool_[index], admission = admit(request, index)] {
    worker->accept(request, admission);
  });
}

Admission Listener::admit(ucp_conn_request_h request, uint32_t worker) {
  ucp_conn_request_attr_t client{.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR};
  ucp_conn_request_query(request, &client);
  const std::string address = SocketAddress(client.client_address).url();

  ++(*loads_)[worker];
  const std::shared_ptr<void> seat(nullptr,
                                   [loads = loads_, worker](void*) { --(*loads)[worker]; });
  const auto welcome = [seat, address, worker, hooks = options_]() -> std::shared_ptr<void> {
    void* session = nullptr;
    try {
      if (hooks.on_connect && hooks.on_connect(address.c_str(), worker, &session, hooks.arg) != 0) {
        fail("its hook said no");
      }
    } catch (...) {
      throw Failure(CONVENE_ERR_DENIED, "it refused this client: {}", current_failure().what());
    }
    return {session, [hooks](void* ended) {
              if (hooks.on_disconnect) hooks.on_disconnect(ended, hooks.arg);
            }};
  };
  return {address, welcome};
}

}  // namespace convene::fabric
