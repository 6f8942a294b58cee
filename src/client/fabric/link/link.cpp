#include "client/fabric/link/link.h"

#include <utility>

#include "client/fabric/worker/worker.h"
#include "common/base/text.h"

namespace convene::fabric {
namespace {

// Calls wait here while this much is unanswered, so a fast caller cannot fill its peer's memory.
constexpr size_t kWindowBytes = 256 << 20;
constexpr size_t kLongestGreeting = 64 << 10;
// How long past its deadline a call may go on being sent, before the link is cut to stop it.
constexpr Nanos kOverdueGrace = kSecond;

Kind kind_of(Verb verb) {
  if (verb == Verb::kCall) return Kind::kCall;
  if (verb == Verb::kSend) return Kind::kSend;
  return verb == Verb::kRevoke ? Kind::kRevoke : Kind::kPing;
}

bool needs_handler(const Operation& op) {
  return op.verb == Verb::kCall || op.verb == Verb::kSend;
}

}  // namespace

Link::Link(Worker& worker, uint64_t id, convene_peer_t peer, bool initiator)
    : Channel(worker.ucx()),
      worker_(worker),
      core_(worker.core()),
      id_(id),
      peer_(peer),
      initiator_(initiator) {
  if (!core_.settings.secret.empty()) cipher_ = std::make_unique<Cipher>();
}

const convene_path_t& Link::path() {
  if (!path_) path_ = path_of(endpoint_);
  return *path_;
}

void Link::start(const OperationPtr& op) {
  op->position = operations_.insert(operations_.end(), op);
  worker_.note_deadline(op->deadline);
  guarded([&] {
    if (state_ == State::kOpen && !needs_handler(*op)) return start_request(op);
    waiting_.push_back(op);
    start_waiting();
  });
}

void Link::start_waiting() {
  while (is_open() && !waiting_.empty()) {
    const OperationPtr op = waiting_.front();
    const bool full = window_calls_ >= peer_depth_ || window_bytes_ >= kWindowBytes;
    if (full && needs_handler(*op)) return;
    waiting_.pop_front();
    start_request(op);
  }
}

void Link::start_request(const OperationPtr& op) {
  if (op->is_remote_memory()) return memory_.start(op);
  Frame frame{kind_of(op->verb), op->code};
  if (op->pieces.size() > 1) {
    for (const Buffer& piece : op->pieces) {
      frame.pieces.push_back(static_cast<uint32_t>(piece.size));
    }
  }
  // A call that timed out keeps its place in the window: the peer is still working on it.
  const size_t calls = needs_handler(*op);
  window_calls_ += calls;
  window_bytes_ += op->size;
  const auto on_answer = [this, op, calls](Message* reply, const Failure* failure) {
    window_calls_ -= calls;
    window_bytes_ -= op->size;
    if (reply != nullptr && !op->settled) op->reply = std::move(reply->storage);
    settle(op, failure);
    start_waiting();
  };
  ++op->holds;
  worker_.count(&Counters::bytes_sent, op->size);
  send(await_answer(std::move(frame), on_answer), op->pieces, [this, op] { release(op); });
}

Frame Link::await_answer(Frame request, Answer answer, const Buffer& into) {
  request.id = next_request_++;
  asked_[request.id] = {std::move(answer), into};
  return request;
}

bool Link::admit(Message& message) {
  const Frame& frame = message.frame;
  if (state_ == State::kOpen && frame.kind >= Kind::kCall) return service_.admit(message);
  if (frame.total > (state_ == State::kOpen ? CONVENE_MAX_MESSAGE : kLongestGreeting)) {
    throw Failure(CONVENE_ERR_PROTOCOL, "it sent a message of {} bytes", frame.total);
  }
  if (frame.kind != Kind::kReply) return true;
  const auto asked = asked_.find(frame.id);
  if (asked == asked_.end()) return false;
  if (const Buffer& into = asked->second.into; into.data != nullptr && frame.code == 0) {
    if (frame.total != into.size) throw Failure(CONVENE_ERR_PROTOCOL, "it answered a get wrongly");
    message.body = into;
  }
  return true;
}

void Link::deliver(const MessagePtr& message) {
  const Kind kind = message->frame.kind;
  if (kind == Kind::kBye) return on_bye(*message);
  if (state_ != State::kOpen) return shake_hands(*message);
  if (kind == Kind::kReply) return on_reply(*message);
  if (kind >= Kind::kCall) return service_.serve(message);
  if (kind != Kind::kReceipts) throw Failure(CONVENE_ERR_PROTOCOL, "it began a second handshake");
  for (Reader ids(message->text()); !ids.done();) answer(ids.u64(), nullptr, nullptr);
}

void Link::on_reply(Message& reply) {
  if (reply.frame.code == 0) return answer(reply.frame.id, &reply, nullptr);
  const Failure failure(status_of(reply.frame.code), "{}", printable(reply.text()));
  answer(reply.frame.id, nullptr, &failure);
}

void Link::answer(uint64_t id, Message* reply, const Failure* failure) {
  if (const auto asked = asked_.extract(id)) asked.mapped().answer(reply, failure);
}

void Link::settle(const OperationPtr& op, const Failure* failure) {
  if (std::exchange(op->settled, true)) return;
  if (failure != nullptr) op->failure = named(*failure);
  if (op->holds == 0) finish(op);
}

void Link::release(const OperationPtr& op) {
  if (--op->holds == 0 && op->settled) finish(op);
}

void Link::finish(const OperationPtr& op) {
  const OperationPtr finished = std::move(*op->position);
  operations_.erase(finished->position);
  worker_.finish(*finished);
}

Failure Link::named(const Failure& failure) const {
  std::string name = admission_.address;
  if (is_rank()) {
    name = fmt::format("rank {}{}{}", peer_, host_.empty() ? "" : " on ", host_);
  } else if (initiator_) {
    name = core_.servers.find(peer_)->address.url();
  }
  return Failure(failure.status(), "{}: {}", name, failure.what());
}

void Link::touch() {
  if (!std::exchange(touched_, true)) worker_.on_touched(*this);
}

void Link::end_batch() {
  guarded([this] {
    memory_.end_batch();
    service_.end_batch();
  });
  touched_ = false;
}

Nanos Link::expire(Nanos time) {
  Nanos next = kNever;
  for (auto position = operations_.begin(); position != operations_.end() && !failed();) {
    const OperationPtr op = *position++;
    if (op->deadline <= time) time_out(op, time);
    if (!op->done()) next = std::min(next, op->deadline);
  }
  std::erase_if(waiting_, [](const OperationPtr& op) { return op->settled; });
  return next;
}

void Link::time_out(const OperationPtr& op, Nanos time) {
  if (op->settled) {
    return hang_up(Failure(CONVENE_ERR_CANCELED, "the endpoint was closed to stop an overdue call"),
                   Failure(CONVENE_ERR_PEER_LOST, "it gave up on an overdue call"));
  }
  const Failure late(CONVENE_ERR_TIMEOUT, "no {} within the time limit",
                     state_ == State::kOpen ? "answer" : "connection");
  op->deadline = time + kOverdueGrace;
  settle(op, &late);
}

bool Link::watch(Nanos elapsed) {
  if (is_rank() && core_.job.is_dead(peer_)) fail(Failure(CONVENE_ERR_RANK_GONE, "it has died"));
  if (is_rank()) memory_.report_waits();
  const bool expecting =
      state_ != State::kOpen || !operations_.empty() || !asked_.empty() || is_transferring();
  silence_ += elapsed;
  if (std::exchange(heard_, false) || !expecting) {
    silence_ = 0;
    pinged_ = false;
  }
  const Nanos limit = state_ == State::kLocating ? core_.settings.setup : core_.settings.silence;
  if (silence_ >= limit && state_ == State::kLocating) {
    fail(Failure(CONVENE_ERR_TIMEOUT, "it has not opened fabric '{}' after {} ms",
                 core_.settings.name, limit / kMillisecond));
  } else if (silence_ >= limit) {
    fail(Failure(CONVENE_ERR_PEER_LOST, "it has been silent for {} ms", limit / kMillisecond));
  } else if (silence_ >= limit / 4 && is_open() && !std::exchange(pinged_, true)) {
    send({Kind::kPing});
  }
  return service_.retry_lookups() || expecting;
}

void Link::cancel_operations(const Failure& failure) {
  for (auto position = operations_.begin(); position != operations_.end();) {
    settle(OperationPtr(*position++), &failure);
  }
  waiting_.clear();
}

void Link::on_failure(const Failure& failure) {
  worker_.on_failed(*this, failure);
}

void Link::tear_down(Then closed) {
  const auto let_go = [this, self = shared(), closed](ucs_status_t) {
    memory_.clear();
    service_.clear();
    drop_partial_messages();
    admission_.welcome = nullptr;
    inquiry_.reset();
    asked_.clear();
    waiting_.clear();
    while (!operations_.empty()) {
      const OperationPtr& op = operations_.front();
      if (!op->failure) op->failure = named(*failure_);
      finish(op);
    }
    closed();
  };
  if (endpoint_ == nullptr) return let_go(UCS_OK);
  const auto close = [this](ucp_request_param_t& params) {
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_EP_CLOSE_FLAG_FORCE;
    return ucp_ep_close_nbx(endpoint_, &params);
  };
  const ucs_status_t status = ucx_.start(close, let_go);
  ucx_.forget(std::exchange(endpoint_, nullptr));
  if (status != UCS_INPROGRESS) let_go(status);
}

}  // namespace convene::fabric
