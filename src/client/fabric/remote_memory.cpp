#include "client/fabric/remote_memory.h"

#include <utility>

#include "client/fabric/link.h"
#include "client/fabric/worker.h"

namespace convene::fabric {
namespace {

constexpr size_t kLargestCombinedPut = 1024;
constexpr size_t kCombinedMessageSize = 16 << 10;

bool has_rdma(std::string_view transport) {
  return transport.starts_with("rc_") || transport.starts_with("dc_");
}

}  // namespace

void RemoteMemory::start(const OperationPtr& op) {
  const auto [entry, is_new] = keys_.try_emplace(op->region);
  if (entry->second.unpacked) return issue(op, entry->second);
  entry->second.waiting.push_back(op);
  if (is_new) look_up(op->region);
}

void RemoteMemory::look_up(const std::string& name) {
  const auto patience = static_cast<uint32_t>(link_.worker().core().settings.setup / kMillisecond);
  link_.ask({Kind::kLookup, patience}, name, [this, name](Message* reply, const Failure* failure) {
    Key& key = keys_.at(name);
    const std::vector<OperationPtr> waiting = std::exchange(key.waiting, {});
    if (failure != nullptr) {
      keys_.erase(name);
      for (const OperationPtr& op : waiting) link_.settle(op, failure);
      return;
    }
    unpack(key, reply ? reply->text() : "");
    for (const OperationPtr& op : waiting) issue(op, key);
  });
}

void RemoteMemory::unpack(Key& key, std::string_view card) {
  key.card = RegionCard::decode(card);
  ucp_rkey_h unpacked = nullptr;
  check_ucx(ucp_ep_rkey_unpack(link_.endpoint(), key.card.key.data(), &unpacked),
            "unpack a region's key", CONVENE_ERR_PEER_LOST);
  key.unpacked.reset(unpacked, ucp_rkey_destroy);
  void* mapped = nullptr;
  key.combines = key.card.memory == CONVENE_MEMORY_HOST && !has_rdma(link_.path().transport) &&
                 ucp_rkey_ptr(unpacked, key.card.address, &mapped) != UCS_OK;
  link_.worker().count(&Counters::keys_unpacked);
}

void RemoteMemory::issue(const OperationPtr& op, Key& key) {
  try {
    // UCX checks nothing over TCP: a put past the end would land in the peer's other memory.
    check_bounds(op->region, key.card.size, op->offset, op->size);
  } catch (const Failure& outside) {
    return link_.settle(op, &outside);
  }
  if (op->verb == Verb::kMeasure) *op->result = key.card.size;
  if (op->size == 0) return link_.settle(op);
  if (op->verb == Verb::kGet) {
    move_data(op, key);
    return link_.settle(op);
  }
  if (op->verb != Verb::kPut) return update(op, key);

  link_.worker().count(&Counters::bytes_sent, op->size);
  link_.touch();
  if (key.combines && op->size <= kLargestCombinedPut && on_host(op->pieces)) {
    return combine(op, key);
  }
  move_data(op, key);
  unflushed_.push_back(op);
}

// One request per piece, because UCX 1.13 writes the wrong bytes when a put is given a vector.
void RemoteMemory::move_data(const OperationPtr& op, const Key& key) {
  for_each_fragment(op->pieces, [&](const Buffer& local, size_t offset) {
    const uint64_t remote = key.card.address + op->offset + offset;
    const auto request = [&](ucp_request_param_t& params) {
      set_memory_type(params, local.memory);
      ucp_ep_h endpoint = link_.endpoint();
      ucp_rkey_h rkey = key.unpacked.get();
      return op->verb == Verb::kPut
                 ? ucp_put_nbx(endpoint, local.data, local.size, remote, rkey, &params)
                 : ucp_get_nbx(endpoint, local.data, local.size, remote, rkey, &params);
    };
    ++op->holds;
    link_.transfer(request, [this, op, in_use = key.unpacked] { link_.release(op); });
  });
}

void RemoteMemory::combine(const OperationPtr& op, Key& key) {
  if (key.combined.empty()) combining_.push_back(&key);
  key.records.u64(op->offset).text(op->pieces);
  key.combined.push_back(op);
  if (key.records.view().size() >= kCombinedMessageSize) send_combined(key);
}

void RemoteMemory::send_combined(Key& key) {
  if (key.combined.empty()) return;
  link_.ask({Kind::kWrite, key.card.id}, key.records.view(),
            [this, puts = std::exchange(key.combined, {}), began = now()](
                Message*, const Failure* failure) { settle_flushed(puts, began, failure); });
  key.records.clear();
}

void RemoteMemory::update(const OperationPtr& op, const Key& key) {
  Writer request;
  request.u32(op->verb == Verb::kCompareSwap).u64(op->offset).u64(op->operand).u64(op->expected);
  link_.ask({Kind::kAtomic, key.card.id}, request.view(),
            [this, op](Message* reply, const Failure* failure) {
              if (!failure && op->result) *op->result = Reader(reply ? reply->text() : "").u64();
              link_.settle(op, failure);
            });
}

void RemoteMemory::end_batch() {
  for (Key* key : combining_) send_combined(*key);
  combining_.clear();
  if (unflushed_.empty()) return;
  flush([this, puts = std::exchange(unflushed_, {}), began = now()] {
    settle_flushed(puts, began, nullptr);
  });
}

void RemoteMemory::flush(std::function<void()> then) {
  link_.transfer(
      [this](ucp_request_param_t& params) { return ucp_ep_flush_nbx(link_.endpoint(), &params); },
      std::move(then));
}

void RemoteMemory::settle_flushed(const std::vector<OperationPtr>& puts, Nanos began,
                                  const Failure* failure) {
  link_.worker().count(&Counters::flushes);
  link_.worker().count(&Counters::flush_ns, now() - began);
  for (const OperationPtr& op : puts) link_.settle(op, failure);
}

void RemoteMemory::revoke(uint32_t region, std::function<void()> then) {
  end_batch();
  std::erase_if(keys_, [&](const auto& entry) {
    return entry.second.unpacked && entry.second.card.id == region;
  });
  flush(std::move(then));
}

void RemoteMemory::clear() {
  combining_.clear();
  unflushed_.clear();
  keys_.clear();
}

}  // namespace convene::fabric
