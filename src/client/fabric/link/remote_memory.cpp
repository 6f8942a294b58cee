#include "client/fabric/link/remote_memory.h"

#include <utility>

#include "client/fabric/link/link.h"
#include "client/fabric/worker/worker.h"

namespace convene::fabric {
namespace {

constexpr size_t kLargestCombinedPut = 1024;
constexpr size_t kCombinedMessageSize = 16 << 10;
// Bounds the copies that sealing makes, here and at the peer.
constexpr size_t kMostBytesInFlight = 64 << 20;

bool has_rdma(std::string_view transport) {
  return transport.starts_with("rc_") || transport.starts_with("dc_");
}

}  // namespace

void RemoteMemory::start(const OperationPtr& op) {
  KeyPtr& key = keys_[op->region];
  if (key && key->unpacked) return issue(op, key);
  if (!key) {
    key = std::make_shared<Key>();
    look_up(op->region);
  }
  key->waiting.push_back(op);
}

void RemoteMemory::look_up(const std::string& name) {
  const auto patience = static_cast<uint32_t>(link_.worker().core().settings.setup / kMillisecond);
  awaited_.insert(name);
  link_.ask({Kind::kLookup, patience}, name, [this, name](Message* reply, const Failure* failure) {
    awaited_.erase(name);
    const KeyPtr key = keys_.at(name);
    const std::vector<OperationPtr> waiting = std::exchange(key->waiting, {});
    if (failure != nullptr) {
      keys_.erase(name);
      for (const OperationPtr& op : waiting) link_.settle(op, failure);
      return;
    }
    unpack(*key, reply ? reply->text() : "");
    for (const OperationPtr& op : waiting) issue(op, key);
  });
}

void RemoteMemory::report_waits() {
  for (const std::string& name : awaited_) {
    Key& key = *keys_.at(name);
    if (now() < key.next_report) continue;
    key.next_report = now() + WaitReporter::kInterval;
    link_.worker().core().job.report_wait(link_.peer(), name, now() - key.asked_at);
  }
}

void RemoteMemory::unpack(Key& key, std::string_view card) {
  key.card = RegionCard::decode(card);
  ucp_rkey_h unpacked = nullptr;
  check_ucx(ucp_ep_rkey_unpack(link_.endpoint(), key.card.key.data(), &unpacked),
            "unpack a region's key", CONVENE_ERR_PEER_LOST);
  key.unpacked.reset(unpacked, ucp_rkey_destroy);
  void* mapped = nullptr;
  key.direct = has_rdma(link_.path().transport) ||
               ucp_rkey_ptr(unpacked, key.card.address, &mapped) == UCS_OK;
  link_.worker().count(&Counters::keys_unpacked);
}

void RemoteMemory::check(const Operation& op, const Key& key) const {
  check_bounds(op.region, key.card.size, op.offset, op.size);
  if (!key.direct) check_sealable(op.pieces, link_.worker().core().settings);
}

void RemoteMemory::issue(const OperationPtr& op, const KeyPtr& key) {
  try {
    check(*op, *key);
  } catch (const Failure& refusal) {
    return link_.settle(op, &refusal);
  }
  if (op->verb == Verb::kMeasure) *op->result = key->card.size;
  if (op->size == 0) return link_.settle(op);
  if (op->verb == Verb::kFetchAdd || op->verb == Verb::kCompareSwap) return update(op, *key);

  const bool is_put = op->verb == Verb::kPut;
  if (is_put) link_.worker().count(&Counters::bytes_sent, op->size);
  if (is_put && !key->direct && op->size <= kLargestCombinedPut && on_host(op->pieces) &&
      key->card.memory == CONVENE_MEMORY_HOST) {
    return combine(op, key);
  }
  move_in_fragments(op, key);
}

// Piece by piece, because UCX 1.13 writes the wrong bytes when a put is given a vector.
void RemoteMemory::move_in_fragments(const OperationPtr& op, const KeyPtr& key) {
  const bool is_put = op->verb == Verb::kPut;
  ++op->holds;  // or a fragment that ends at once could finish it before the next has started
  for_each_fragment(op->pieces, [&](const Buffer& local, size_t offset) {
    ++op->holds;
    ++key->fragments;
    Fragment fragment{op, key, local, op->offset + offset};
    if (key->direct) return move_directly(fragment);
    if (is_put) fragment.flush = join_flush();
    queued_.push_back(std::move(fragment));
  });
  send_queued();
  // A direct put is at its target only after a flush. All else is done when its fragments are.
  if (is_put && key->direct) {
    if (unflushed_.empty()) join_flush();
    unflushed_.push_back(op);
  } else {
    link_.settle(op);
  }
  link_.release(op);
}

void RemoteMemory::move_directly(const Fragment& fragment) {
  const auto request = [&](ucp_request_param_t& params) {
    const auto& [data, size, memory] = fragment.local;
    const uint64_t remote = fragment.key->card.address + fragment.position;
    ucp_rkey_h key = fragment.key->unpacked.get();
    set_memory_type(params, memory);
    return fragment.op->verb == Verb::kPut
               ? ucp_put_nbx(link_.endpoint(), data, size, remote, key, &params)
               : ucp_get_nbx(link_.endpoint(), data, size, remote, key, &params);
  };
  link_.transfer(request, [this, fragment] { end_fragment(fragment, nullptr); });
}

void RemoteMemory::send_queued() {
  for (; !queued_.empty() && bytes_in_flight_ < kMostBytesInFlight; queued_.pop_front()) {
    const Fragment& next = queued_.front();
    bytes_in_flight_ += next.local.size;
    const auto on_answer = [this, fragment = next](Message*, const Failure* failure) {
      bytes_in_flight_ -= fragment.local.size;
      end_fragment(fragment, failure);
      send_queued();
    };
    Frame frame{.code = next.key->card.id, .position = next.position};
    if (next.op->verb == Verb::kPut) {
      frame.kind = Kind::kPut;
      ++next.op->holds;
      link_.send(link_.await_answer(frame, on_answer), {&next.local, 1},
                 [this, op = next.op] { link_.release(op); });
    } else {
      frame.kind = Kind::kGet;
      link_.send(link_.await_answer(frame, on_answer, next.local),
                 Writer().u64(next.local.size).view());
    }
  }
}

void RemoteMemory::end_fragment(const Fragment& fragment, const Failure* failure) {
  if (failure != nullptr) fragment.op->failure = link_.named(*failure);
  if (fragment.flush) leave_flush(*fragment.flush);
  link_.release(fragment.op);
  Key& key = *fragment.key;
  if (--key.fragments == 0 && key.on_unused) flush_endpoint(std::move(key.on_unused));
}

void RemoteMemory::combine(const OperationPtr& op, const KeyPtr& key) {
  if (key->combined.empty()) combining_.push_back(key);
  link_.touch();
  key->records.u64(op->offset).text(op->pieces);
  key->combined.push_back(op);
  if (key->records.view().size() >= kCombinedMessageSize) send_combined(*key);
}

void RemoteMemory::send_combined(Key& key) {
  if (key.combined.empty()) return;
  link_.ask({Kind::kWrite, key.card.id}, key.records.view(),
            [this, puts = std::exchange(key.combined, {}), flush = join_flush()](
                Message*, const Failure* failure) {
              leave_flush(*flush);
              for (const OperationPtr& op : puts) link_.settle(op, failure);
            });
  key.records.clear();
}

void RemoteMemory::update(const OperationPtr& op, const Key& key) {
  const Atomic atomic = op->verb == Verb::kFetchAdd ? Atomic::kFetchAdd : Atomic::kCompareSwap;
  Writer request;
  request.u32(static_cast<uint32_t>(atomic)).u64(op->operand).u64(op->expected);
  link_.ask({.kind = Kind::kAtomic, .code = key.card.id, .position = op->offset}, request.view(),
            [this, op](Message* reply, const Failure* failure) {
              if (!failure && op->result) *op->result = Reader(reply ? reply->text() : "").u64();
              link_.settle(op, failure);
            });
}

void RemoteMemory::end_batch() {
  for (const KeyPtr& key : combining_) send_combined(*key);
  combining_.clear();
  const FlushPtr flush = std::exchange(flush_, nullptr);
  if (!unflushed_.empty()) {
    flush_endpoint([this, flush, puts = std::exchange(unflushed_, {})] {
      leave_flush(*flush);
      for (const OperationPtr& op : puts) link_.settle(op);
    });
  }
  if (flush) leave_flush(*flush);
}

RemoteMemory::FlushPtr RemoteMemory::join_flush() {
  if (!flush_) flush_ = std::make_shared<Flush>();
  link_.touch();
  ++flush_->parts;
  return flush_;
}

void RemoteMemory::leave_flush(Flush& flush) {
  if (--flush.parts > 0) return;
  link_.worker().count(&Counters::flushes);
  link_.worker().count(&Counters::flush_ns, now() - flush.began);
}

void RemoteMemory::flush_endpoint(std::function<void()> then) {
  link_.transfer(
      [this](ucp_request_param_t& params) { return ucp_ep_flush_nbx(link_.endpoint(), &params); },
      std::move(then));
}

void RemoteMemory::revoke(uint32_t region, std::function<void()> then) {
  end_batch();
  const auto found = std::find_if(keys_.begin(), keys_.end(), [&](const auto& entry) {
    return entry.second->unpacked && entry.second->card.id == region;
  });
  const KeyPtr key = found == keys_.end() ? nullptr : keys_.extract(found).mapped();
  if (key && key->fragments > 0) {
    key->on_unused = std::move(then);
  } else {
    flush_endpoint(std::move(then));
  }
}

void RemoteMemory::clear() {
  combining_.clear();
  unflushed_.clear();
  queued_.clear();
  awaited_.clear();
  keys_.clear();
}

}  // namespace convene::fabric
