// A client written from docs/internals/fabric-wire.md on bare UCX, which sends what the library
// never would.
#include <arpa/inet.h>
#include <ucp/api/ucp.h>

#include <deque>

#include "check.h"

enum Kind : uint8_t {
  kHello = 1,
  kWelcome,
  kReady,
  kReply = 5,
  kCall = 7,
  kLookup = 10,
  kPut,
  kGet,
  kWrite,
  kAtomic
};

struct Header {
  uint8_t version = 1, kind, pieces = 0, sealed = 0;
  uint32_t code = 0;
  uint64_t id = 0, link = 0, sequence = 0;
  uint32_t total = 0, offset = 0;
  uint64_t position = 0;
};

template <class... T>
std::string bytes_of(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

class RawClient {
 public:
  explicit RawClient(uint16_t port) {
    const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                              .features = UCP_FEATURE_AM | UCP_FEATURE_RMA};
    const ucp_worker_params_t worker_params{};
    CHECK(ucp_init(&params, nullptr, &context_) == UCS_OK);
    CHECK(ucp_worker_create(context_, &worker_params, &worker_) == UCS_OK);
    const ucp_am_handler_param_t handler{.field_mask = 15, .id = 1, .cb = on_message, .arg = this};
    CHECK(ucp_worker_set_am_recv_handler(worker_, &handler) == UCS_OK);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const ucp_ep_params_t endpoint{
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {[](void* flag, ucp_ep_h, ucs_status_t) {
                          *static_cast<bool*>(flag) = true;
                        },
                        &cut_off_},
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {reinterpret_cast<const sockaddr*>(&address), sizeof address}};
    CHECK(ucp_ep_create(worker_, &endpoint, &endpoint_) == UCS_OK);
    link_ = ask({.kind = kHello, .code = CONVENE_NO_RANK, .id = 7}, bytes_of(0, 0)).first.id;
  }
  ~RawClient() {
    finish(ucp_ep_close_nb(endpoint_, UCP_EP_CLOSE_MODE_FORCE));
    ucp_worker_destroy(worker_);
    ucp_cleanup(context_);
  }

  void send_raw(const std::string& header, const std::string& body) {
    const ucp_request_param_t params{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_AM_SEND_FLAG_REPLY};
    finish(ucp_am_send_nbx(endpoint_, 1, header.data(), header.size(), body.data(), body.size(),
                           &params));
  }
  void send(Header header, const std::string& body = "", const std::string& piece_sizes = "") {
    header.link = link_;
    header.sequence = sent_++;
    if (header.total == 0) header.total = body.size();
    send_raw(bytes_of(header) + piece_sizes, body);
  }
  std::pair<Header, std::string> ask(const Header& header, const std::string& body = "",
                                     const std::string& piece_sizes = "") {
    send(header, body, piece_sizes);
    AWAIT((ucp_worker_progress(worker_), !inbox_.empty()));
    auto answer = std::move(inbox_.front());
    inbox_.pop_front();
    return answer;
  }
  template <class... Args>
  int status_of(const Header& header, const Args&... rest) {
    return -static_cast<int>(ask(header, rest...).first.code);
  }
  void await_cut_off() { AWAIT((ucp_worker_progress(worker_), cut_off_)); }

 private:
  static ucs_status_t on_message(void* self, const void* header, size_t, void* data, size_t size,
                                 const ucp_am_recv_param_t*) {
    auto& [fields, body] = static_cast<RawClient*>(self)->inbox_.emplace_back();
    std::memcpy(&fields, header, sizeof fields);
    body.assign(static_cast<char*>(data), size);
    return UCS_OK;
  }
  void finish(ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) return;
    AWAIT((ucp_worker_progress(worker_), ucp_request_check_status(request) != UCS_INPROGRESS));
    ucp_request_free(request);
  }

  ucp_context_h context_;
  ucp_worker_h worker_;
  ucp_ep_h endpoint_;
  uint64_t link_ = 0, sent_ = 0;
  bool cut_off_ = false;
  std::deque<std::pair<Header, std::string>> inbox_;
};

CASE(malformed) {
  std::string memory(100, '.');
  Fabric server, bystander;
  server.handle(1, echo);
  server.expose("r", {memory.data(), 10});
  const auto peer = bystander.connect(server.listen({.url = "127.0.0.1"}));

  RawClient hasty(server.port());
  CHECK(hasty.status_of({.kind = kCall, .code = 1}, "before the handshake") ==
        CONVENE_ERR_PROTOCOL);
  CHECK(server.counters().calls_served == 0);

  RawClient client(server.port());
  CHECK(client.ask({.kind = kReady}).first.kind == kReady);
  for (const size_t size : {0, 1, 47, 48, 300}) client.send_raw(pattern(size, size), "noise");
  client.send({.version = 2, .kind = kCall, .code = 1}, "from the future");
  client.send({.kind = kReply, .id = 12345}, "unasked");
  CHECK(client.status_of({.kind = 200}) == CONVENE_ERR_PROTOCOL);
  CHECK(client.status_of({.kind = kCall, .code = 1, .total = 1U << 31}, "x") == CONVENE_ERR_LIMIT);
  CHECK(client.status_of({.kind = kCall, .pieces = 2, .code = 1}, "abc", bytes_of(2, 9)) ==
        CONVENE_ERR_PROTOCOL);

  uint32_t region = 0;
  client.ask({.kind = kLookup}, "r").second.copy(reinterpret_cast<char*>(&region), 4);
  const Header write{.kind = kWrite, .code = region};
  CHECK(client.status_of(write, bytes_of(8UL, 2) + "ok") == CONVENE_OK);
  CHECK(client.status_of(write, bytes_of(9UL, 2) + "no") == CONVENE_ERR_BOUNDS);
  CHECK(client.status_of(write, bytes_of(0UL, 5) + "no") == CONVENE_ERR_PROTOCOL);
  CHECK(client.status_of({.kind = kWrite, .code = region + 1}, "") == CONVENE_ERR_NOT_FOUND);
  CHECK(client.status_of({.kind = kPut, .code = region, .position = 9}, "no") ==
        CONVENE_ERR_BOUNDS);
  CHECK(client.status_of({.kind = kGet, .code = region}, bytes_of(11UL)) == CONVENE_ERR_BOUNDS);
  CHECK(client.status_of({.kind = kAtomic, .code = region}, bytes_of(2, 0UL, 0UL)) ==
        CONVENE_ERR_PROTOCOL);
  CHECK(client.ask({.kind = kCall, .code = 1}, "well formed").second == "well formed");

  client.send({.kind = kCall, .code = 1, .total = 4, .offset = 2}, "outside");
  client.await_cut_off();
  CHECK(bystander.call(peer, 1, "unharmed") == "unharmed");
  server.withdraw("r");
  CHECK(memory == "........ok" + std::string(90, '.'));
}

int main(int argc, char** argv) {
  return run_cases(argc, argv, true);
}
