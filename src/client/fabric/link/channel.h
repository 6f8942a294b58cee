#pragma once

#include <unordered_map>

#include "client/fabric/ucx/worker.h"
#include "client/fabric/wire/cipher.h"
#include "client/fabric/wire/message.h"

namespace convene::fabric {

// Long transfers go in fragments of this size. Each one that ends is a sign of life from the peer,
// where a ping would be stuck behind the data.
constexpr size_t kFragmentSize = 4 << 20;

// Calls `visit(fragment, offset)` for each fragment of the pieces.
template <class Visit>
void for_each_fragment(Pieces pieces, Visit visit) {
  size_t offset = 0;
  for (const Buffer& piece : pieces) {
    for (size_t at = 0; at < piece.size; at += kFragmentSize) {
      visit(slice(piece, at, std::min(kFragmentSize, piece.size - at)), offset + at);
    }
    offset += piece.size;
  }
}

// Whole messages over one UCX endpoint: it splits and seals them, and puts them together again.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  using Then = std::function<void()>;

  explicit Channel(UcxWorker& ucx) : ucx_(ucx) {}
  virtual ~Channel() = default;

  ucp_ep_h endpoint() const { return endpoint_; }
  bool failed() const { return failure_.has_value(); }

  // `sent` runs when the body's memory is free again, unless the channel fails first.
  void send(Frame frame, Pieces body, Then sent = nullptr);
  // Sends a copy.
  void send(Frame frame, std::string_view body = {});
  void receive(Arrival& arrival);

  // Issues a UCX request on the endpoint. `then` runs if it succeeds; otherwise the channel fails.
  template <class Issue>
  void transfer(Issue issue, Then then) {
    track([&](UcxWorker::Done done) { return ucx_.start(issue, std::move(done)); },
          std::move(then));
  }

  // Runs one step of the channel's work. An exception fails this channel and no other.
  template <class Step>
  void guarded(Step step) {
    try {
      if (!failed()) step();
    } catch (...) {
      fail(current_failure());
    }
  }
  void fail(const Failure& failure);
  void fail(ucs_status_t status);

 protected:
  // A message begins. Returns false to drop it, and may give it a body to be received into.
  virtual bool admit(Message& message) = 0;
  virtual void deliver(const MessagePtr& message) = 0;
  virtual void on_failure(const Failure& failure) = 0;

  bool is_transferring() const { return transfers_ > 0 || !partial_.empty(); }
  void drop_partial_messages() { partial_.clear(); }

  UcxWorker& ucx_;
  ucp_ep_h endpoint_ = nullptr;
  uint64_t remote_id_ = 0;
  std::unique_ptr<Cipher> cipher_;
  bool trusted_ = false;  // the handshake is over
  bool heard_ = false;    // a sign of life came; the owner clears it
  std::optional<Failure> failure_;

 private:
  struct Partial {
    MessagePtr message;
    bool wanted;
    size_t announced = 0;
  };

  template <class Start>
  void track(Start start, Then then) {
    if (failed()) return;
    // Shared, because only the return value tells which of the two paths needs it.
    auto next = then ? std::make_shared<Then>(std::move(then)) : nullptr;
    const ucs_status_t status = start([self = shared_from_this(), next](ucs_status_t result) {
      --self->transfers_;
      self->heard_ = true;
      self->guarded([&] { self->end_transfer(result, next.get()); });
    });
    if (status == UCS_INPROGRESS) {
      ++transfers_;
    } else {
      end_transfer(status, next.get());
    }
  }
  void end_transfer(ucs_status_t status, const Then* then);
  void send_fragments(Frame& frame, Pieces body, Then sent);
  Partial begin_message(const Frame& frame);
  void store(Arrival& arrival, const MessagePtr& message);
  void count_received(const MessagePtr& message, size_t size);

  uint64_t sent_ = 0;
  size_t transfers_ = 0;
  std::unordered_map<uint64_t, Partial> partial_;  // by sequence
};

}  // namespace convene::fabric
