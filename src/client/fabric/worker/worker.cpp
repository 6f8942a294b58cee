#include "client/fabric/worker/worker.h"

#include <utility>

#include "common/os/system.h"

namespace convene::fabric {
namespace {

constexpr Nanos kWatchInterval = 100 * kMillisecond;
// The daemon's descriptor belongs to the program, so an awaited address is polled for.
constexpr Nanos kFirstLocatePause = kMillisecond / 10;
constexpr Nanos kLongestLocatePause = 20 * kMillisecond;

thread_local bool taking_turn = false;

// Link numbers start anywhere, so that a message for another process's link matches none here.
uint64_t random_link_number() {
  return Reader(random_bytes(sizeof(uint64_t))).u64() / 2 + 1;
}

template <class Map, class Key>
Link* find_link(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &*found->second;
}

}  // namespace

Worker::Worker(Core& core)
    : core_(core),
      inbox_(core.settings.queue_depth),
      ucx_(core.context),
      next_link_(random_link_number()) {
  const Transports& transports = core.context.transports();
  if (core.job.size() == 0 || transports.tcp.empty()) return;
  check_ucx(for_ranks_.bind(ucx_, transports.any_address()), "listen for other ranks");
}

void Worker::submit(OperationPtr op) {
  op->queued = true;
  op->submitted = now();
  if (inbox_.add(std::move(op))) ucx_.wake();
}

void Worker::post(Inbox::Task task) {
  if (inbox_.add(std::move(task))) ucx_.wake();
}

bool Worker::in_turn() {
  return taking_turn;
}

unsigned Worker::try_turn() {
  if (taking_turn) return 0;
  const std::unique_lock lock(turn_, std::try_to_lock);
  if (!lock) return 0;
  taking_turn = true;
  unsigned work = inbox_.empty() ? 0 : take_batch();
  end_batches();
  work += ucx_.progress(*this);
  if (work > 0 && next_watch_ == kNever) next_watch_ = now() + kWatchInterval;
  if (next_watch_ != kNever) run_timers();
  end_batches();
  work += tear_down_failed();
  work += check_conditions();
  taking_turn = false;
  return work;
}

Nanos Worker::prepare_to_sleep() {
  const std::lock_guard lock(turn_);
  if (!ucx_.arm() || !inbox_.doze()) return 0;
  return std::min({next_deadline_, next_watch_, next_locate_});
}

unsigned Worker::take_batch() {
  unsigned taken = 0;
  size_t started = 0;
  Nanos waited = 0;
  while (taken < core_.settings.batch && !inbox_.empty()) {
    const Inbox::Task task = inbox_.take(core_.settings.batch - taken, batch_);
    const Nanos time = now();
    for (const OperationPtr& op : batch_) {
      waited += time - op->submitted;
      start(op);
    }
    started += batch_.size();
    taken += batch_.size() + (task != nullptr);
    batch_.clear();
    if (task) task();
  }
  count(&Counters::batches, started > 0);
  count(&Counters::batched, started);
  if (started > read(&Counters::largest_batch)) store(&Counters::largest_batch, started);
  count(&Counters::queue_wait_ns, waited);
  return taken;
}

void Worker::start(const OperationPtr& op) {
  if (Link* link = link_to(op->peer)) return link->start(op);
  if (closed_) {
    op->failure = Failure(CONVENE_ERR_CANCELED, "the fabric was closed");
  } else if (departed_.contains(op->peer)) {
    op->failure = Failure(CONVENE_ERR_SHUTDOWN, "rank {}: it closed its fabric", op->peer);
  }
  if (op->failure) return finish(*op);
  Link& link = add_link(op->peer, true);
  count(&Counters::endpoints_made);
  link.start(op);
  link.guarded([&] { link.dial(); });
  if (!link.keep_locating()) return;
  locating_.push_back(link.shared());
  locate_pause_ = kFirstLocatePause;
  next_locate_ = now() + locate_pause_;
}

void Worker::finish(Operation& op) {
  if (op.queued) {
    count(&Counters::operations);
    count(&Counters::errors, op.failure.has_value());
    if (!op.failure) {
      count(&Counters::bytes_received, op.verb == Verb::kGet ? op.size : op.reply.buffer().size);
    }
    inbox_.unreserve();
  }
  op.complete();
}

Link& Worker::add_link(convene_peer_t peer, bool initiator) {
  const uint64_t id = next_link_++;
  Link& link = *(links_[id] = std::make_shared<Link>(*this, id, peer, initiator));
  if (peer != CONVENE_NO_RANK) (initiator ? outgoing_ : incoming_)[peer] = &link;
  return link;
}

std::vector<std::shared_ptr<Link>> Worker::links() const {
  std::vector<LinkPtr> all;
  for (const auto& [id, link] : links_) all.push_back(link);
  return all;
}

Link* Worker::link_to(convene_peer_t peer) const {
  return find_link(outgoing_, peer);
}

void Worker::accept(ucp_conn_request_h request, Admission admission) {
  Link& link = add_link(CONVENE_NO_RANK, false);
  link.guarded([&] { link.accept(request, std::move(admission)); });
  if (closed_) link.fail(Failure(CONVENE_ERR_CANCELED, "the fabric was closed"));
}

void Worker::on_rank_request(ucp_conn_request_h request) {
  if (closed_) return for_ranks_.reject(request);
  post([this, request] { accept(request, {}); });
}

Link* Worker::link_for_hello(const Arrival& hello) {
  const uint32_t rank = hello.frame.code;
  if (hello.sender != nullptr) return find_link(by_endpoint_, hello.sender);
  if (rank >= core_.job.size() || closed_) return nullptr;
  if (Link* stale = find_link(incoming_, rank)) {
    stale->fail(Failure(CONVENE_ERR_PEER_LOST, "it removed the endpoint"));
    tear_down_failed();
  }
  return &add_link(rank, false);
}

void Worker::on_arrival(Arrival& arrival) {
  Link* link = arrival.frame.kind == Kind::kHello ? link_for_hello(arrival)
                                                  : find_link(links_, arrival.frame.link);
  if (link != nullptr) link->guarded([&] { link->receive(arrival); });
}

void Worker::on_endpoint_error(ucp_ep_h endpoint, ucs_status_t status) {
  if (Link* link = find_link(by_endpoint_, endpoint)) link->fail(status);
}

void Worker::on_failed(Link& link, const Failure& failure) {
  failed_.push_back(link.shared());
  by_endpoint_.erase(link.endpoint());
  auto& table = link.is_initiator() ? outgoing_ : incoming_;
  if (find_link(table, link.peer()) == &link) table.erase(link.peer());
  if (!link.is_rank()) return;
  if (failure.status() == CONVENE_ERR_SHUTDOWN) departed_.insert(link.peer());
  // UCX pairs the endpoints between two workers in the order that each made them, so the link in
  // the other direction may share this one's connection.
  Link* twin = find_link(link.is_initiator() ? incoming_ : outgoing_, link.peer());
  if (twin != nullptr && twin->is_by_address() && link.is_by_address()) {
    twin->hang_up(failure, Failure(CONVENE_ERR_PEER_LOST, "it closed the endpoint"));
  }
}

unsigned Worker::tear_down_failed() {
  unsigned torn_down = 0;
  for (; !failed_.empty(); ++torn_down) {
    const LinkPtr link = std::move(failed_.back());
    failed_.pop_back();
    link->tear_down([this, id = link->id()] { links_.erase(id); });
  }
  return torn_down;
}

void Worker::end_batches() {
  while (!touched_.empty()) {
    const LinkPtr link = std::move(touched_.back());
    touched_.pop_back();
    link->end_batch();
  }
}

void Worker::run_timers() {
  const Nanos time = now();
  if (time >= next_locate_) {
    std::erase_if(locating_, [](const LinkPtr& link) { return !link->keep_locating(); });
    locate_pause_ = std::min(locate_pause_ + locate_pause_ / 4, kLongestLocatePause);
    next_locate_ = locating_.empty() ? kNever : time + locate_pause_;
  }
  if (time >= next_deadline_) {
    next_deadline_ = kNever;
    for (const auto& entry : links_) {
      Link& link = *entry.second;
      link.guarded([&] { note_deadline(link.expire(time)); });
    }
  }
  if (time < next_watch_) return;
  // Time in which this process did not run, or did not drive, is not held against a peer.
  const Nanos elapsed = kWatchInterval + std::min(time - next_watch_, kWatchInterval);
  bool active = false;
  for (const auto& entry : links_) {
    Link& link = *entry.second;
    link.guarded([&] { active |= link.watch(elapsed); });
  }
  next_watch_ = active ? time + kWatchInterval : kNever;
  if (!active) next_deadline_ = next_locate_ = kNever;
}

void Worker::offload(std::function<void()> job, Inbox::Task then) {
  core_.handlers.enqueue([this, job = std::move(job), then = std::move(then)]() mutable {
    job();
    post([this, then = std::move(then)] {
      --offloaded_;
      then();
    });
  });
  ++offloaded_;
}

void Worker::when(std::function<bool()> condition, Inbox::Task then) {
  conditions_.push_back({std::move(condition), std::move(then)});
}

unsigned Worker::check_conditions() {
  return std::erase_if(conditions_, [](const Condition& condition) {
    if (!condition.holds()) return false;
    condition.then();
    return true;
  });
}

bool Worker::has_calls() const {
  return offloaded_ > 0 || std::any_of(links_.begin(), links_.end(), [](const auto& entry) {
           return entry.second->service().has_calls();
         });
}

}  // namespace convene::fabric
