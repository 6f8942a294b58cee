// The C interface: it checks arguments, and turns exceptions into statuses.
#include <utility>

#include "client/fabric/base/sized_struct.h"
#include "client/fabric/fabric.h"

using namespace convene::fabric;

namespace {

template <class Body>
int guarded(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CONVENE_OK;
    } else {
      return body();
    }
  } catch (...) {
    return remember(current_failure());
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Failure(CONVENE_ERR_INVALID, "the argument '{}' is NULL", name);
  return pointer;
}

Fabric& of(convene_fabric_t* fabric) {
  return *reinterpret_cast<Fabric*>(required(fabric, "fabric"));
}

Operation& of(const convene_op_t* op) {
  return *reinterpret_cast<Operation*>(const_cast<convene_op_t*>(required(op, "op")));
}

Call& of(const convene_call_t* call) {
  return *reinterpret_cast<Call*>(const_cast<convene_call_t*>(required(call, "call")));
}

Pieces pieces_of(const convene_buffer_t* pieces, size_t count) {
  return count == 0 ? Pieces() : Pieces(required(pieces, "pieces"), count);
}

int outcome(const Operation& op) {
  return op.failure ? remember(*op.failure) : CONVENE_OK;
}

int pending(const char* what) {
  return remember(Failure(CONVENE_ERR_PENDING, "{}", what));
}

// Starts the operation that `make` gives, and hands it out or waits for it.
template <class Make>
int launch(convene_fabric_t* fabric, convene_op_t** handle, Make make) {
  if (handle != nullptr) *handle = nullptr;
  return guarded([&] {
    if (handle == nullptr) WorkerPool::check_may_wait();
    const OperationPtr op = make(of(fabric).core());
    of(fabric).submit(op);
    if (handle == nullptr) return await(*op);
    *handle = reinterpret_cast<convene_op_t*>(op.get());
    op->handle = op;
  });
}

OperationPtr access(Verb verb, convene_peer_t peer, const char* region, uint64_t offset) {
  auto op = std::make_shared<Operation>(verb, peer);
  op->region = checked_name(region, "region");
  op->offset = offset;
  return op;
}

OperationPtr transfer(const Core& core, OperationPtr op, Pieces pieces) {
  core.context.check(pieces);
  op->carry(pieces);
  return op;
}

OperationPtr update(OperationPtr op, uint64_t operand, uint64_t expected, uint64_t* previous) {
  op->size = sizeof(uint64_t);
  op->operand = operand;
  op->expected = expected;
  op->result = previous;
  return op;
}

OperationPtr request(const Core& core, Verb verb, convene_peer_t peer, uint32_t function,
                     Pieces pieces, int milliseconds) {
  check_message(pieces, core.context, core.settings);
  auto op = std::make_shared<Operation>(verb, peer);
  op->code = function;
  op->deadline = deadline_after(milliseconds);
  op->carry(pieces);
  return op;
}

}  // namespace

const char* convene_fabric_strerror(int status) {
  switch (status) {
    case CONVENE_ERR_PENDING:
      return "the operation has not finished";
    case CONVENE_ERR_BOUNDS:
      return "the access lies outside its region";
    case CONVENE_ERR_PEER_LOST:
      return "the peer cannot be reached";
    case CONVENE_ERR_NO_FUNCTION:
      return "the peer has no such function";
    case CONVENE_ERR_HANDLER:
      return "the handler failed";
    case CONVENE_ERR_CANCELED:
      return "the operation was canceled";
    case CONVENE_ERR_BUSY:
      return "a queue is full";
    case CONVENE_ERR_SHUTDOWN:
      return "the peer takes no more calls";
    case CONVENE_ERR_UNSUPPORTED:
      return "the device or memory type is not supported";
    case CONVENE_ERR_ADDRESS:
      return "the address cannot be used";
    case CONVENE_ERR_DENIED:
      return "the peer or the daemon refused this process";
    default:
      return convene_strerror(status);
  }
}

const char* convene_fabric_last_error(void) {
  return last_error();
}

int convene_fabric_open(convene_t* client, const convene_fabric_options_t* options,
                        convene_fabric_t** fabric) {
  return guarded([&] {
    *required(fabric, "fabric") = nullptr;
    auto opened = std::make_unique<Fabric>(client, read_struct(options));
    try {
      if (opened->core().settings.connect_all) opened->connect_all();
    } catch (...) {
      opened->close();
      throw;
    }
    *fabric = reinterpret_cast<convene_fabric_t*>(opened.release());
  });
}

int convene_fabric_close(convene_fabric_t* fabric) {
  if (fabric == nullptr) return CONVENE_OK;
  return guarded([&] {
    of(fabric).close();
    delete &of(fabric);
  });
}

int convene_fabric_progress(convene_fabric_t* fabric) {
  return guarded([&] { return static_cast<int>(of(fabric).pool().progress()); });
}

int convene_op_wait(convene_op_t* op, int milliseconds) {
  return guarded([&] {
    Operation& operation = of(op);
    if (operation.done() || operation.pool->wait(operation, deadline_after(milliseconds))) {
      return outcome(operation);
    }
    return pending("the operation has not finished");
  });
}

int convene_op_then(convene_op_t* op, convene_op_callback_t callback, void* arg) {
  return guarded([&] {
    required(callback, "callback");
    const OperationPtr operation = std::move(of(op).handle);
    // Whoever completes an operation holds it meanwhile.
    operation->then([=] { guarded([&] { callback(op, outcome(of(op)), arg); }); });
  });
}

int convene_op_reply(const convene_op_t* op, const void** data, size_t* size) {
  return guarded([&] {
    const bool done = of(op).done();
    const Buffer reply = done ? of(op).reply.buffer() : Buffer{};
    *required(data, "data") = reply.data;
    if (size != nullptr) *size = reply.size;
    return done ? outcome(of(op)) : pending("the call has not finished");
  });
}

void convene_op_free(convene_op_t* op) {
  if (op != nullptr) std::exchange(of(op).handle, nullptr);
}

int convene_fabric_register(convene_fabric_t* fabric, const char* name, convene_buffer_t* region) {
  return guarded([&] {
    Buffer& memory = *required(region, "region");
    memory.data = of(fabric).add_region(checked_name(name, "region"), memory);
  });
}

int convene_fabric_deregister(convene_fabric_t* fabric, const char* name) {
  return guarded([&] { of(fabric).remove_region(checked_name(name, "region")); });
}

int convene_fabric_region_size(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                               uint64_t* size) {
  return launch(fabric, nullptr, [&](const Core&) {
    OperationPtr op = access(Verb::kMeasure, peer, region, 0);
    op->result = required(size, "size");
    return op;
  });
}

int convene_fabric_put(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                       uint64_t offset, const convene_buffer_t* pieces, size_t count,
                       convene_op_t** op) {
  return launch(fabric, op, [&](const Core& core) {
    return transfer(core, access(Verb::kPut, peer, region, offset), pieces_of(pieces, count));
  });
}

int convene_fabric_get(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                       uint64_t offset, const convene_buffer_t* pieces, size_t count,
                       convene_op_t** op) {
  return launch(fabric, op, [&](const Core& core) {
    return transfer(core, access(Verb::kGet, peer, region, offset), pieces_of(pieces, count));
  });
}

int convene_fabric_fetch_add(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                             uint64_t offset, uint64_t addend, uint64_t* previous,
                             convene_op_t** op) {
  return launch(fabric, op, [&](const Core&) {
    return update(access(Verb::kFetchAdd, peer, region, offset), addend, 0, previous);
  });
}

int convene_fabric_compare_swap(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                                uint64_t offset, uint64_t expected, uint64_t desired,
                                uint64_t* previous, convene_op_t** op) {
  return launch(fabric, op, [&](const Core&) {
    return update(access(Verb::kCompareSwap, peer, region, offset), desired, expected, previous);
  });
}

int convene_fabric_call(convene_fabric_t* fabric, convene_peer_t peer, uint32_t function,
                        const convene_buffer_t* pieces, size_t count, int milliseconds,
                        convene_op_t** op) {
  return launch(fabric, op, [&](const Core& core) {
    return request(core, Verb::kCall, peer, function, pieces_of(pieces, count), milliseconds);
  });
}

int convene_fabric_send(convene_fabric_t* fabric, convene_peer_t peer, uint32_t function,
                        const convene_buffer_t* pieces, size_t count, int milliseconds,
                        convene_op_t** op) {
  return launch(fabric, op, [&](const Core& core) {
    return request(core, Verb::kSend, peer, function, pieces_of(pieces, count), milliseconds);
  });
}

int convene_fabric_ping(convene_fabric_t* fabric, convene_peer_t peer, int milliseconds,
                        convene_op_t** op) {
  return launch(fabric, op, [&](const Core&) { return make_ping(peer, milliseconds); });
}

int convene_fabric_handle(convene_fabric_t* fabric, uint32_t function,
                          const convene_handler_t* handler) {
  return guarded(
      [&] { of(fabric).core().handlers.add(function, read_struct(required(handler, "handler"))); });
}

convene_buffer_t convene_call_request(const convene_call_t* call) {
  return call != nullptr ? of(call).request->body : Buffer{};
}

size_t convene_call_piece_count(const convene_call_t* call) {
  return call != nullptr ? of(call).piece_count() : 0;
}

convene_buffer_t convene_call_piece(const convene_call_t* call, size_t index) {
  return call != nullptr ? of(call).piece(index) : Buffer{};
}

uint32_t convene_call_rank(const convene_call_t* call) {
  return call != nullptr ? of(call).rank : CONVENE_NO_RANK;
}

void* convene_call_session(const convene_call_t* call) {
  return call != nullptr ? of(call).session.get() : nullptr;
}

int convene_call_reply(convene_call_t* call, const convene_buffer_t* pieces, size_t count,
                       void (*release)(void*), void* arg) {
  const int status = guarded([&] { of(call).set_reply(pieces_of(pieces, count), release, arg); });
  // A handler that ignores this must not answer with an empty success.
  if (status != CONVENE_OK) convene_call_fail(call, last_error());
  return status;
}

int convene_call_fail(convene_call_t* call, const char* reason) {
  guarded([&] { of(call).reason = reason && *reason ? reason : "no reason given"; });
  return CONVENE_ERR_HANDLER;
}

int convene_fabric_listen(convene_fabric_t* fabric, const convene_listen_options_t* options) {
  return guarded([&] { of(fabric).listen(read_struct(options)); });
}

int convene_fabric_address(convene_fabric_t* fabric, const char** url, uint16_t* port) {
  return guarded([&] {
    const Fabric::Address& address = of(fabric).address();
    if (url != nullptr) *url = address.url.c_str();
    if (port != nullptr) *port = address.port;
  });
}

int convene_fabric_connect(convene_fabric_t* fabric, const char* url, int milliseconds,
                           convene_peer_t* peer) {
  return guarded([&] {
    convene_peer_t& found = *required(peer, "peer");
    found = of(fabric).connect(required(url, "url"), milliseconds);
  });
}

int convene_fabric_find(convene_fabric_t* fabric, const char* name, int milliseconds,
                        convene_peer_t* peer) {
  return guarded([&] {
    convene_peer_t& found = *required(peer, "peer");
    found = of(fabric).find(checked_name(name, "server"), milliseconds);
  });
}

int convene_fabric_shutdown(convene_fabric_t* fabric, int milliseconds) {
  const int status = guarded([&] { of(fabric).begin_shutdown(); });
  return status == CONVENE_OK ? convene_fabric_wait(fabric, milliseconds) : status;
}

int convene_fabric_wait(convene_fabric_t* fabric, int milliseconds) {
  return guarded([&] {
    const bool drained = of(fabric).wait_for_shutdown(deadline_after(milliseconds));
    return drained ? CONVENE_OK : pending("no shutdown has finished");
  });
}

int convene_fabric_remove(convene_fabric_t* fabric, convene_peer_t peer) {
  return guarded([&] {
    of(fabric).check_peer(peer);
    of(fabric).remove_links([&](const Link& link) { return link.peer() == peer; });
  });
}

int convene_fabric_remove_host(convene_fabric_t* fabric, const char* host) {
  return guarded([&] {
    required(host, "host");
    of(fabric).remove_links([&](const Link& link) { return link.host() == host; });
  });
}

int convene_fabric_path(convene_fabric_t* fabric, convene_peer_t peer, convene_path_t* path) {
  return guarded([&] {
    convene_path_t& found = *required(path, "path");
    write_struct(of(fabric).path(peer), found);
  });
}

int convene_fabric_counters(convene_fabric_t* fabric, convene_fabric_counters_t* counters) {
  return guarded([&] { write_struct(of(fabric).counters(), *required(counters, "counters")); });
}
