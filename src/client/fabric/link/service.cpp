#include "client/fabric/link/service.h"

#include <numeric>

#include "client/fabric/base/cuda.h"
#include "client/fabric/link/link.h"
#include "client/fabric/worker/worker.h"

namespace convene::fabric {
namespace {

constexpr size_t kLargestBuiltin = 64 << 10;
constexpr size_t kMostLookups = 4096;
constexpr size_t kRequestBudget = size_t{4} << 30;

bool is_call(const Frame& frame) {
  return frame.kind == Kind::kCall || frame.kind == Kind::kSend;
}

void check_shape(const Frame& frame) {
  if (frame.kind > Kind::kRevoke) {
    throw Failure(CONVENE_ERR_PROTOCOL, "a request of unknown kind {}",
                  static_cast<int>(frame.kind));
  }
  const size_t builtin = frame.kind == Kind::kPut ? kFragmentSize : kLargestBuiltin;
  if (frame.total > (is_call(frame) ? CONVENE_MAX_MESSAGE : builtin)) {
    throw Failure(CONVENE_ERR_LIMIT, "a request of {} bytes is too long", frame.total);
  }
  if (!frame.pieces.empty() &&
      std::accumulate(frame.pieces.begin(), frame.pieces.end(), size_t{0}) != frame.total) {
    throw Failure(CONVENE_ERR_PROTOCOL, "the pieces of a request do not add up to its size");
  }
}

}  // namespace

bool Service::admit(Message& request) {
  try {
    check_shape(request.frame);
    if (is_call(request.frame)) admit_call(request);
    // A sealed put is opened before it may touch the region.
    if (request.frame.kind == Kind::kPut && !request.frame.tag) {
      request.body = part_of_region(request.frame, request.frame.total);
    }
    return true;
  } catch (...) {
    refuse(request.frame.id, current_failure(CONVENE_ERR_HANDLER));
    return false;
  }
}

void Service::admit_call(Message& request) {
  Core& core = link_.worker().core();
  const Frame& frame = request.frame;
  if (core.stopping) throw Failure(CONVENE_ERR_SHUTDOWN, "it is shutting down");
  request.handler = core.handlers.find(frame.code);
  if (request.handler == nullptr) {
    throw Failure(CONVENE_ERR_NO_FUNCTION, "it has no handler for function {}", frame.code);
  }
  request.budget = &core.request_bytes;
  if ((core.request_bytes += frame.total) > kRequestBudget ||
      running_ >= core.settings.queue_depth) {
    throw Failure(CONVENE_ERR_BUSY, "its queue of requests is full");
  }
  if (request.handler->allocate != nullptr && frame.total > 0) allocate(request);
  ++calls_;
  ++running_;
}

void Service::allocate(Message& request) {
  const Core& core = link_.worker().core();
  Buffer body{nullptr, request.frame.total, CONVENE_MEMORY_HOST};
  const bool given = request.handler->allocate(&body, request.handler->arg) == 0 && body.data;
  if (given) {
    request.body = body;
    request.from_allocator = true;
  }
  if (!given || body.size < request.frame.total) {
    throw Failure(CONVENE_ERR_HANDLER, "function {} has no memory for {} bytes", request.frame.code,
                  request.frame.total);
  }
  request.body.size = request.frame.total;
  check_message({&request.body, 1}, core.context, core.settings);
}

Buffer Service::part_of_region(const Frame& frame, uint64_t size) const {
  if (!granted_.contains(frame.code)) throw Failure(CONVENE_ERR_NOT_FOUND, "the key is not valid");
  const Core& core = link_.worker().core();
  const Buffer part = core.regions.part(frame.code, frame.position, size);
  check_message({&part, 1}, core.context, core.settings);
  return part;
}

void Service::serve(const MessagePtr& request) {
  if (is_call(request->frame)) return start_call(request);
  try {
    serve_builtin(*request);
  } catch (const Failure& failure) {
    refuse(request->frame.id, failure);
  }
}

void Service::serve_builtin(const Message& request) {
  const Regions& regions = link_.worker().core().regions;
  const Frame& frame = request.frame;
  switch (frame.kind) {
    case Kind::kLookup: {
      Lookup lookup{frame.id, std::string(request.text()), now() + frame.code * kMillisecond};
      if (try_lookup(lookup)) return;
      if (lookups_.size() >= kMostLookups) throw Failure(CONVENE_ERR_BUSY, "too many lookups wait");
      return lookups_.push_back(std::move(lookup));
    }
    case Kind::kPut:
      if (frame.tag) copy_to(part_of_region(frame, frame.total), request.text().data());
      return acknowledge(frame.id);
    case Kind::kGet: {
      const Buffer part = part_of_region(frame, Reader(request.text()).u64());
      return link_.send({Kind::kReply, 0, frame.id}, {&part, 1});
    }
    case Kind::kWrite:
      regions.write(frame.code, Reader(request.text()));
      return acknowledge(frame.id);
    case Kind::kAtomic:
      return reply(
          frame.id,
          Writer().u64(regions.update(frame.code, frame.position, Reader(request.text()))).view());
    case Kind::kRevoke:
      return link_.memory().revoke(frame.code, [this, id = frame.id] { reply(id); });
    default:
      return reply(frame.id);
  }
}

void Service::start_call(const MessagePtr& request) {
  Worker& worker = link_.worker();
  Core& core = worker.core();
  worker.count(&Counters::bytes_received, request->frame.total);
  auto call =
      std::make_shared<Call>(Call{request, link_.peer(), session_, core.context, core.settings});
  if (request->handler->flags & CONVENE_HANDLER_INLINE) {
    call->run();
    return end_call(call);
  }
  worker.offload([call = call.get()] { call->run(); },
                 [this, link = link_.shared(), call] { link->guarded([&] { end_call(call); }); });
}

void Service::end_call(const std::shared_ptr<Call>& call) {
  const Frame& frame = call->request->frame;
  --running_;
  call->session.reset();
  link_.worker().count(&Counters::calls_served);
  if (call->failure) {
    refuse(frame.id, *call->failure);
  } else if (frame.kind == Kind::kSend) {
    acknowledge(frame.id);
  } else {
    link_.worker().count(&Counters::bytes_sent, total_size(call->reply));
    return link_.send({Kind::kReply, 0, frame.id}, call->reply, [this, call] { --calls_; });
  }
  --calls_;
}

void Service::acknowledge(uint64_t id) {
  receipts_.u64(id);
  link_.touch();
}

void Service::end_batch() {
  if (receipts_.view().empty()) return;
  link_.send({Kind::kReceipts}, receipts_.view());
  receipts_.clear();
}

bool Service::retry_lookups() {
  std::erase_if(lookups_, [this](const Lookup& lookup) { return try_lookup(lookup); });
  return !lookups_.empty();
}

bool Service::try_lookup(const Lookup& lookup) {
  if (const auto card = link_.worker().core().regions.find(lookup.name)) {
    granted_.insert(card->id);
    reply(lookup.id, card->encode().view());
    return true;
  }
  if (now() < lookup.deadline) return false;
  refuse(lookup.id, Failure(CONVENE_ERR_NOT_FOUND, "it has no region '{}'", lookup.name));
  return true;
}

void Service::reply(uint64_t id, std::string_view body) {
  link_.send({Kind::kReply, 0, id}, body);
}

void Service::refuse(uint64_t id, const Failure& failure) {
  link_.send({Kind::kReply, code_of(failure.status()), id}, failure.what());
}

void Service::clear() {
  session_.reset();
  lookups_.clear();
}

}  // namespace convene::fabric
