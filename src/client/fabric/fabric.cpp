#include "client/fabric/fabric.h"

#include <utility>

namespace convene::fabric {
namespace {

// How long closing waits for peers to have read everything, and then for UCX to let go.
constexpr int kFarewellMs = 1000;
constexpr int kTearDownMs = 5000;

constexpr Counter kTotals[] = {
    &Counters::operations,     &Counters::errors,         &Counters::bytes_sent,
    &Counters::bytes_received, &Counters::calls_served,   &Counters::batches,
    &Counters::batched,        &Counters::queue_wait_ns,  &Counters::flushes,
    &Counters::flush_ns,       &Counters::endpoints_made, &Counters::keys_unpacked};

}  // namespace

void await(Operation& op) {
  op.pool->wait(op);
  if (op.failure) throw Failure(*op.failure);
}

Fabric::Fabric(convene_t* client, const convene_fabric_options_t& options)
    : core_(client, options), pool_(core_) {
  std::vector<Contact::Worker> workers;
  for (size_t index = 0; index < pool_.size(); ++index) workers.push_back(pool_[index].contact());
  core_.job.announce(core_.context.transports(), std::move(workers));
  pool_.start_threads();
}

void Fabric::connect_all() {
  // Each rank starts with its neighbour, so that they do not all call on rank 0 at once.
  std::vector<OperationPtr> pings;
  for (uint32_t step = 1; step < core_.job.size(); ++step) {
    pings.push_back(ping((core_.job.rank() + step) % core_.job.size(), CONVENE_FOREVER));
  }
  for (const OperationPtr& op : pings) await(*op);
}

void Fabric::close() {
  WorkerPool::check_may_wait();
  begin_shutdown();
  wait_for_shutdown(kNever);
  // An answered ping shows that the peer has read every reply that was sent before it.
  pool_.run_on_links([](Link& link) { return make_ping(link.peer(), kFarewellMs); });
  for (size_t index = 0; index < pool_.size(); ++index) {
    Worker& worker = pool_[index];
    pool_.run(worker, [&] {
      worker.close();
      for (const auto& link : worker.links()) {
        link->hang_up(Failure(CONVENE_ERR_CANCELED, "the fabric was closed"),
                      Failure(CONVENE_ERR_SHUTDOWN, "it closed its fabric"));
      }
    });
  }
  const auto torn_down = std::make_shared<Completion>();
  pool_.when_all([](Worker& worker) { return !worker.has_links() && worker.inbox().empty(); },
                 torn_down);
  pool_.wait(*torn_down, deadline_after(kTearDownMs));
  core_.handlers.stop();
  // Unmapping a region ends the transfers from it that were canceled, in a turn of their worker.
  core_.regions.clear();
  for (size_t index = 0; index < pool_.size(); ++index) pool_.run(pool_[index], [] {});
}

void Fabric::check_peer(convene_peer_t peer) const {
  if (peer < core_.job.size() || core_.servers.find(peer) != nullptr) return;
  throw Failure(CONVENE_ERR_INVALID, "peer {} is neither one of the fabric's {} ranks nor a server",
                peer, core_.job.size());
}

void Fabric::submit(const OperationPtr& op) {
  check_peer(op->peer);
  pool_.submit(op);
}

OperationPtr Fabric::ping(convene_peer_t peer, int milliseconds) {
  OperationPtr op = make_ping(peer, milliseconds);
  submit(op);
  return op;
}

void* Fabric::add_region(std::string_view name, const Buffer& memory) {
  void* data = core_.regions.add(name, memory);
  pool_.post_to_links([](Link& link) { link.service().retry_lookups(); });
  return data;
}

void Fabric::remove_region(std::string_view name) {
  WorkerPool::check_may_wait();
  const uint32_t id = core_.regions.hide(name);
  // A peer that does not give its key back loses its link, so there is no failure to report.
  pool_.run_on_links([id](Link& link) -> OperationPtr {
    if (!link.service().has_granted(id)) return nullptr;
    auto op = std::make_shared<Operation>(Verb::kRevoke, link.peer());
    op->code = id;
    return op;
  });
  core_.regions.erase(id);
  pool_.post_to_links([id](Link& link) { link.service().forget(id); });
}

void Fabric::listen(const convene_listen_options_t& options) {
  const auto listener = Listener::open(core_, pool_, options);
  const std::lock_guard lock(mutex_);
  if (core_.stopping) throw Failure(CONVENE_ERR_SHUTDOWN, "the fabric has been shut down");
  if (address_) {
    throw Failure(CONVENE_ERR_EXISTS, "the fabric listens on {} already", address_->url);
  }
  const std::string url = listener->address().url();
  if (options.name) core_.job.publish(checked_name(options.name, "server"), url);
  address_ = {url, listener->address().port()};
  listener_ = listener;
}

const Fabric::Address& Fabric::address() {
  const std::lock_guard lock(mutex_);
  if (!address_) throw Failure(CONVENE_ERR_NOT_FOUND, "the fabric does not listen");
  return *address_;
}

convene_peer_t Fabric::connect(std::string_view text, int milliseconds) {
  WorkerPool::check_may_wait();
  const Url url = Url::parse(text);
  if (url.host.empty() || url.first_port == 0 || url.last_port != url.first_port) {
    throw Failure(CONVENE_ERR_INVALID, "'{}' must name a host and one port", text);
  }
  const convene_peer_t peer =
      core_.servers.add({url.host, SocketAddress::resolve(url.host, url.first_port)});
  await(*ping(peer, milliseconds));
  return peer;
}

convene_peer_t Fabric::find(std::string_view name, int milliseconds) {
  WorkerPool::check_may_wait();
  const std::string url = core_.job.lookup(name, milliseconds);
  // No connection is made in no time, so a limit of 0 is for the name alone.
  return connect(url, milliseconds > 0 ? milliseconds : CONVENE_FOREVER);
}

void Fabric::begin_shutdown() {
  const std::lock_guard lock(mutex_);
  if (core_.stopping.exchange(true)) return;
  core_.job.withdraw();
  listener_.reset();
  pool_.when_all([](Worker& worker) { return !worker.has_calls(); }, drained_);
}

bool Fabric::wait_for_shutdown(Nanos deadline) {
  if (core_.handlers.is_calling() && deadline == kNever) {
    throw Failure(CONVENE_ERR_INVALID, "a handler cannot wait for a shutdown, which waits for it");
  }
  return pool_.wait(*drained_, deadline);
}

void Fabric::remove_links(const std::function<bool(const Link&)>& chosen) {
  const Failure removed(CONVENE_ERR_CANCELED, "the endpoint was removed");
  for (size_t index = 0; index < pool_.size(); ++index) {
    pool_.run(pool_[index], [&] {
      for (const auto& link : pool_[index].links()) {
        if (!link->is_initiator() || link->failed() || !chosen(*link)) continue;
        // A handshake runs to its end, or the two sides' endpoints would no longer pair up.
        if (link->is_open()) {
          link->hang_up(removed, Failure(CONVENE_ERR_PEER_LOST, "it removed the endpoint"));
        } else {
          link->cancel_operations(removed);
        }
      }
    });
  }
}

convene_path_t Fabric::path(convene_peer_t peer) {
  WorkerPool::check_may_wait();
  await(*ping(peer, CONVENE_FOREVER));
  Worker& worker = pool_.worker_for(peer);
  convene_path_t path{};
  pool_.run(worker, [&] {
    Link* link = worker.link_to(peer);
    if (!link || !link->is_open()) throw Failure(CONVENE_ERR_PEER_LOST, "the endpoint has closed");
    path = link->path();
  });
  return path;
}

Counters Fabric::counters() {
  Counters sum{};
  for (size_t index = 0; index < pool_.size(); ++index) {
    for (Counter counter : kTotals) sum.*counter += pool_[index].read(counter);
    sum.largest_batch = std::max(sum.largest_batch, pool_[index].read(&Counters::largest_batch));
  }
  return sum;
}

}  // namespace convene::fabric
