// hello, welcome, ready, ready. The first two exchange link numbers and public keys; the last two
// are sealed if there is a secret, and so prove it.
#include "client/fabric/link/link.h"
#include "client/fabric/worker/worker.h"
#include "common/base/text.h"

namespace convene::fabric {

void Link::dial() {
  if (is_rank()) {
    if (core_.job.is_dead(peer_)) throw Failure(CONVENE_ERR_RANK_GONE, "it has died");
    state_ = State::kLocating;
    inquiry_ = core_.job.locate(peer_);
    return;
  }
  const Servers::Server& server = *core_.servers.find(peer_);
  host_ = server.host;
  connect_to_socket(server.address);
  greet("");
}

bool Link::keep_locating() {
  guarded([this] {
    if (const auto contact = inquiry_ ? core_.job.answer(inquiry_) : std::nullopt) reach(*contact);
  });
  return inquiry_ != nullptr && !failed();
}

void Link::reach(const Contact& contact) {
  inquiry_.reset();
  host_ = contact.host;
  const Contact::Worker& worker = contact.workers[core_.job.rank() % contact.workers.size()];
  if (const auto socket = socket_route(core_.job.contact(), contact, worker.port)) {
    connect_to_socket(*socket);
    greet(worker.address);  // shows whom we mean: the port may have passed to another process
  } else {
    connect_to_worker(worker.address);
    greet(ucx_.address());  // for the way back
  }
}

void Link::accept(ucp_conn_request_h request, Admission admission) {
  admission_ = std::move(admission);
  connect({.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request});
}

void Link::connect(const ucp_ep_params_t& params) {
  endpoint_ = ucx_.connect(params);
  worker_.on_connected(*this);
}

void Link::connect_to_worker(std::string_view address) {
  by_address_ = true;
  if (address.empty()) throw Failure(CONVENE_ERR_PROTOCOL, "it gave no address");
  connect({.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
           .address = reinterpret_cast<const ucp_address_t*>(address.data())});
}

void Link::connect_to_socket(const SocketAddress& address) {
  connect({.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
           .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
           .sockaddr = {address.get(), address.size()}});
}

void Link::greet(std::string_view worker_address) {
  state_ = State::kGreeting;
  silence_ = 0;
  Writer hello;
  hello.text(public_key()).text(worker_address);
  const uint32_t rank = is_rank() ? core_.job.rank() : CONVENE_NO_RANK;
  send({.kind = Kind::kHello, .code = rank, .id = id_, .names_sender = !by_address_}, hello.view());
}

void Link::shake_hands(const Message& message) {
  const Kind kind = message.frame.kind;
  if (state_ == State::kRefused) return;
  if (state_ == State::kGreeting && kind == Kind::kWelcome && initiator_) {
    return on_welcome(message);
  }
  try {
    if (state_ == State::kGreeting && kind == Kind::kHello && !initiator_) return on_hello(message);
    if (state_ == State::kConfirming && kind == Kind::kReady) return on_ready(message);
    throw Failure(CONVENE_ERR_PROTOCOL, "a message came before the handshake was over");
  } catch (const Failure& refusal) {
    if (initiator_ || endpoint_ == nullptr) throw;
    // The peer hangs up when it has read why, which it could not do under a key that differs.
    cipher_.reset();
    say_bye(refusal);
    state_ = State::kRefused;
  }
}

void Link::on_hello(const Message& hello) {
  remote_id_ = hello.frame.id;
  Reader reader(hello.text());
  const std::string_view key = reader.text();
  const std::string_view address = reader.text();
  if (endpoint_ == nullptr) {
    connect_to_worker(address);
  } else if (!admission_.welcome && address == ucx_.address() &&
             hello.frame.code < core_.job.size()) {
    peer_ = hello.frame.code;
  } else if (!admission_.welcome || !address.empty()) {
    throw Failure(CONVENE_ERR_PEER_LOST, "its port now belongs to someone else");
  }
  if (key.empty() != (cipher_ == nullptr)) {
    throw Failure(CONVENE_ERR_DENIED, "it {} a secret", cipher_ ? "needs" : "does not use");
  }
  send({Kind::kWelcome, core_.settings.queue_depth, id_}, Writer().text(public_key()).view());
  if (cipher_) cipher_->agree(core_.settings.secret, key, false);
  state_ = State::kConfirming;
}

void Link::on_welcome(const Message& welcome) {
  remote_id_ = welcome.frame.id;
  peer_depth_ = std::max(welcome.frame.code, 1U);
  if (cipher_) cipher_->agree(core_.settings.secret, Reader(welcome.text()).text(), true);
  send({Kind::kReady});
  state_ = State::kConfirming;
}

void Link::on_ready(const Message& ready) {
  if (cipher_ && !cipher_->open(ready.frame, ready.body)) {
    throw Failure(CONVENE_ERR_DENIED, "the secrets differ");
  }
  if (admission_.welcome) service_.set_session(admission_.welcome());
  if (!initiator_) send({Kind::kReady});
  state_ = State::kOpen;
  trusted_ = true;
  start_waiting();
}

void Link::say_bye(const Failure& reason) {
  send({Kind::kBye, code_of(reason.status())}, reason.what());
}

void Link::on_bye(const Message& bye) {
  // A sealed farewell during the handshake has not been opened.
  const bool legible = trusted_ || !bye.frame.tag;
  fail(Failure(status_of(bye.frame.code), "{}", legible ? printable(bye.text()) : "it hung up"));
}

void Link::hang_up(const Failure& ours, const Failure& theirs) {
  if (is_open()) guarded([&] { say_bye(theirs); });
  fail(ours);
}

}  // namespace convene::fabric
