#include "client/fabric/link/channel.h"

#include "client/fabric/base/cuda.h"

namespace convene::fabric {
namespace {

// Up to this size, a copy costs less than keeping track of the caller's memory.
constexpr size_t kCopyLimit = 4096;
constexpr size_t kMostPartialMessages = 1 << 16;

}  // namespace

void Channel::send(Frame frame, Pieces body, Then sent) {
  frame.link = remote_id_;
  frame.sequence = sent_++;
  frame.total = static_cast<uint32_t>(total_size(body));
  if (cipher_ == nullptr || !cipher_->agreed()) return send_fragments(frame, body, std::move(sent));

  auto sealed = std::make_shared<Block>(Block::copy_of(body));
  const Buffer buffer = sealed->buffer();
  cipher_->seal(frame, buffer);
  send_fragments(frame, {&buffer, 1}, [sealed, sent = std::move(sent)] {
    if (sent) sent();
  });
}

void Channel::send(Frame frame, std::string_view body) {
  const Buffer given = buffer_of(body);
  if (body.size() <= kCopyLimit) return send(std::move(frame), {&given, 1});
  auto copy = std::make_shared<Block>(Block::copy_of({&given, 1}));
  const Buffer buffer = copy->buffer();
  send(std::move(frame), {&buffer, 1}, [copy] {});
}

void Channel::send_fragments(Frame& frame, Pieces body, Then sent) {
  const auto sender = [&](Pieces part, bool copy) {
    return [&, part, copy](UcxWorker::Done done) {
      return ucx_.send(endpoint_, frame, part, copy, std::move(done));
    };
  };
  if (frame.total == 0 || (frame.total <= kCopyLimit && on_host(body))) {
    track(sender(body, true), nullptr);
    if (sent && !failed()) sent();
    return;
  }
  struct Progress {
    size_t left;
    Then sent;
  };
  auto progress = std::make_shared<Progress>(Progress{frame.total, std::move(sent)});
  for_each_fragment(body, [&](const Buffer& fragment, size_t offset) {
    frame.offset = static_cast<uint32_t>(offset);
    track(sender({&fragment, 1}, false), [progress, size = fragment.size] {
      if ((progress->left -= size) == 0 && progress->sent) progress->sent();
    });
  });
}

void Channel::receive(Arrival& arrival) {
  heard_ = true;
  const Frame& frame = arrival.frame;
  if (frame.offset > frame.total || arrival.size > frame.total - frame.offset) {
    throw Failure(CONVENE_ERR_PROTOCOL, "it sent a fragment that lies outside its message");
  }
  if (arrival.size == frame.total) {
    if (const Partial whole = begin_message(frame); whole.wanted) store(arrival, whole.message);
    return;
  }
  auto found = partial_.find(frame.sequence);
  if (found == partial_.end()) found = partial_.emplace(frame.sequence, begin_message(frame)).first;
  found->second.announced += arrival.size;
  const Partial partial = found->second;
  if (frame.total != partial.message->frame.total || partial.announced > frame.total ||
      partial_.size() > kMostPartialMessages) {
    throw Failure(CONVENE_ERR_PROTOCOL, "it sent fragments that do not make a message");
  }
  if (partial.announced == frame.total) partial_.erase(found);
  if (partial.wanted) store(arrival, partial.message);
}

Channel::Partial Channel::begin_message(const Frame& frame) {
  if (frame.pieces.size() > CONVENE_MAX_PIECES) {
    throw Failure(CONVENE_ERR_PROTOCOL, "it sent a message of {} pieces", frame.pieces.size());
  }
  if (trusted_ && cipher_ && !(frame.tag && cipher_->is_fresh(frame.sequence))) {
    throw Failure(CONVENE_ERR_DENIED, "a message was replayed, or not sealed");
  }
  if (!trusted_ && cipher_ && frame.tag) cipher_->is_fresh(frame.sequence);
  auto message = std::make_shared<Message>(frame);
  const bool wanted = admit(*message);
  return {std::move(message), wanted};
}

void Channel::store(Arrival& arrival, const MessagePtr& message) {
  const size_t size = arrival.size;
  const bool adopt = !message->body.data && !arrival.rendezvous && size == message->frame.total;
  if (message->body.data == nullptr) {
    message->storage = adopt ? std::move(arrival.data) : Block(message->frame.total);
    message->body = message->storage.buffer();
  }
  const Buffer place = slice(message->body, arrival.frame.offset, size);
  if (arrival.rendezvous != nullptr) {
    track([&](UcxWorker::Done done) { return ucx_.fetch(arrival, place, std::move(done)); },
          [this, message, size] { count_received(message, size); });
    return;
  }
  if (!adopt) copy_to(place, arrival.data.data());
  count_received(message, size);
}

void Channel::count_received(const MessagePtr& message, size_t size) {
  if ((message->received += size) < message->frame.total) return;
  // During the handshake the link decides what a bad seal means.
  if (trusted_ && cipher_ && !cipher_->open(message->frame, message->body)) {
    throw Failure(CONVENE_ERR_DENIED, "a message was altered on its way");
  }
  deliver(message);
}

void Channel::end_transfer(ucs_status_t status, const Then* then) {
  if (status != UCS_OK) return fail(status);
  if (then != nullptr) (*then)();
}

void Channel::fail(const Failure& failure) {
  if (failed()) return;
  failure_ = failure;
  on_failure(failure);
}

void Channel::fail(ucs_status_t status) {
  if (status == UCS_ERR_REJECTED) {
    return fail(Failure(CONVENE_ERR_BUSY, "it takes no more clients"));
  }
  fail(Failure(CONVENE_ERR_PEER_LOST, "{}: {}",
               trusted_ ? "the connection broke" : "cannot connect", ucs_status_string(status)));
}

}  // namespace convene::fabric
