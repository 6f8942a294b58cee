// libconvene-fabric for C++17 and later: a thin header over <convene/fabric.h>. See docs/fabric.md.
#ifndef CONVENE_FABRIC_HPP
#define CONVENE_FABRIC_HPP

#include <convene/fabric.h>

#include <chrono>
#include <convene/convene.hpp>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace convene {

namespace detail {
inline void check_fabric(int status) {
  if (status < 0) throw Exception(status, convene_fabric_last_error());
}
}  // namespace detail

// A view of memory: a pointer and a size, a C string, or any contiguous container. A char array
// that can be written is a container, so that it can be received into.
struct Buffer : convene_buffer_t {
  Buffer() : convene_buffer_t{} {}
  Buffer(const void* start, size_t bytes, convene_memory_t type = CONVENE_MEMORY_HOST)
      : convene_buffer_t{const_cast<void*>(start), bytes, type} {}
  Buffer(const convene_buffer_t& buffer) : convene_buffer_t(buffer) {}
  Buffer(const char* text) : Buffer(std::string_view(text)) {}
  template <size_t N>
  Buffer(char (&array)[N]) : Buffer(array, N) {}
  template <class Range, class Item = decltype(*std::data(std::declval<const Range&>()))>
  Buffer(const Range& range) : Buffer(std::data(range), std::size(range) * sizeof(Item)) {
    static_assert(std::is_trivially_copyable_v<std::decay_t<Item>>);
    static_assert(!std::is_base_of_v<convene_buffer_t, std::decay_t<Item>>,
                  "give several buffers as a vector or a braced list of convene::Buffer");
  }

  std::string_view view() const { return {static_cast<const char*>(data), size}; }
};

// An argument that is one buffer, or several: `data`, `{&word, 8}`, `{header, body}` or a vector.
class Pieces {
 public:
  Pieces() = default;
  Pieces(const void* start, size_t bytes) : one_(start, bytes) {}
  template <class One, class = std::enable_if_t<std::is_constructible_v<Buffer, const One&>>>
  Pieces(const One& one) : one_(one) {}
  template <size_t N>
  Pieces(char (&array)[N]) : one_(array) {}
  Pieces(std::initializer_list<Buffer> list) : several_(list.begin(), list.end()) {}
  Pieces(const std::vector<Buffer>& list) : several_(list.begin(), list.end()) {}

  const convene_buffer_t* data() const { return several_.empty() ? &one_ : several_.data(); }
  size_t count() const { return several_.empty() ? 1 : several_.size(); }

 private:
  Buffer one_;
  std::vector<convene_buffer_t> several_;
};

// An operation in flight. Its destructor waits, so memory declared before it is safe.
class [[nodiscard]] Completion {
 public:
  Completion() = default;
  explicit Completion(convene_op_t* op) : op_(op) {}

  // CONVENE_ERR_PENDING if the operation has not finished within the limit.
  int status(TimeLimit limit = forever) const {
    return convene_op_wait(op_.get(), limit.milliseconds());
  }
  bool ready() const { return status(std::chrono::milliseconds(0)) != CONVENE_ERR_PENDING; }
  // Throws unless the operation succeeds within the limit.
  void wait(TimeLimit limit = forever) const { detail::check_fabric(status(limit)); }
  // Waits for a call's reply, which lasts as long as this object.
  std::string_view reply() const& {
    wait();
    return reply_of(op_.get());
  }
  std::string_view reply() && = delete;

  // The callback gets the status and a call's reply. It must not wait.
  using Callback = std::function<void(int status, std::string_view reply)>;
  void then(Callback callback) && {
    const auto run = [](convene_op_t* op, int result, void* stored) {
      (*std::unique_ptr<Callback>(static_cast<Callback*>(stored)))(result, reply_of(op));
    };
    auto stored = std::make_unique<Callback>(std::move(callback));
    detail::check_fabric(convene_op_then(op_.release(), run, stored.get()));
    static_cast<void>(stored.release());
  }

 private:
  struct Finish {
    void operator()(convene_op_t* op) const {
      convene_op_wait(op, CONVENE_FOREVER);
      convene_op_free(op);
    }
  };

  static std::string_view reply_of(const convene_op_t* op) {
    const void* data = nullptr;
    size_t size = 0;
    convene_op_reply(op, &data, &size);
    return {static_cast<const char*>(data), size};
  }

  std::unique_ptr<convene_op_t, Finish> op_;
};

// A request, as its handler sees it. A handler fails the call by throwing.
class Call {
 public:
  explicit Call(convene_call_t* call) : call_(call) {}

  Buffer request() const { return convene_call_request(call_); }
  size_t piece_count() const { return convene_call_piece_count(call_); }
  Buffer piece(size_t index) const { return convene_call_piece(call_, index); }
  uint32_t rank() const { return convene_call_rank(call_); }
  void* session() const { return convene_call_session(call_); }

  // Copies the pieces, unless they lie in the request or `owner` keeps them alive.
  void reply(const Pieces& pieces, std::shared_ptr<const void> owner = nullptr) {
    using Owner = decltype(owner);
    void (*release)(void*) = [](void* held) { delete static_cast<Owner*>(held); };
    Owner* held = owner ? new Owner(std::move(owner)) : nullptr;
    detail::check_fabric(
        convene_call_reply(call_, pieces.data(), pieces.count(), held ? release : nullptr, held));
  }

 private:
  convene_call_t* call_;
};

struct FabricOptions : convene_fabric_options_t {
  FabricOptions() : convene_fabric_options_t{} { struct_size = sizeof(convene_fabric_options_t); }
};

struct HandlerOptions {
  bool run_inline = false;
  std::function<Buffer(size_t)> allocate{};
  std::function<void(const Buffer&)> release{};  // must not throw
};

struct ListenOptions {
  std::string url{}, name{};
  uint32_t max_clients = 0;
  // Returns the client's session, or refuses the client by throwing.
  std::function<void*(const char* address, uint32_t worker)> on_connect{};
  std::function<void(void* session)> on_disconnect{};  // must not throw
};

// It cannot be moved, since its handlers are apt to refer to it.
class Fabric {
 public:
  using Peer = convene_peer_t;

  // Outside a job: for a server or its client.
  explicit Fabric(const FabricOptions& options = {}) : Fabric(nullptr, options) {}
  explicit Fabric(const Client& client, const FabricOptions& options = {})
      : Fabric(client.native_handle(), options) {}
  // The client must outlive the fabric.
  explicit Fabric(Client&& client, const FabricOptions& options = {}) = delete;
  explicit Fabric(convene_t* client, const FabricOptions& options = {}) {
    check(convene_fabric_open(client, &options, &fabric_));
  }
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric() { convene_fabric_close(fabric_); }

  convene_fabric_t* native_handle() const noexcept { return fabric_; }
  int progress() { return convene_fabric_progress(fabric_); }

  // The memory must outlive the fabric, or be withdrawn first.
  Buffer expose(const std::string& region, Buffer memory) {
    check(convene_fabric_register(fabric_, region.c_str(), &memory));
    return memory;
  }
  // Zeroed memory, which lasts until it is withdrawn or the fabric closes.
  template <class T = char>
  T* allocate(const std::string& region, size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    return static_cast<T*>(expose(region, {nullptr, count * sizeof(T)}).data);
  }
  void withdraw(const std::string& region) {
    check(convene_fabric_deregister(fabric_, region.c_str()));
  }
  uint64_t region_size(Peer peer, const std::string& region) {
    return result<uint64_t>(convene_fabric_region_size, peer, region.c_str());
  }

  Completion put(Peer peer, const std::string& region, uint64_t offset, const Pieces& from) {
    return start(convene_fabric_put, peer, region.c_str(), offset, from.data(), from.count());
  }
  Completion get(Peer peer, const std::string& region, uint64_t offset, const Pieces& into) {
    return start(convene_fabric_get, peer, region.c_str(), offset, into.data(), into.count());
  }
  Completion fetch_add(Peer peer, const std::string& region, uint64_t offset, uint64_t addend,
                       uint64_t* previous = nullptr) {
    return start(convene_fabric_fetch_add, peer, region.c_str(), offset, addend, previous);
  }
  Completion compare_swap(Peer peer, const std::string& region, uint64_t offset, uint64_t expected,
                          uint64_t desired, uint64_t* previous) {
    return start(convene_fabric_compare_swap, peer, region.c_str(), offset, expected, desired,
                 previous);
  }

  void handle(uint32_t function, std::function<void(Call&)> run, HandlerOptions options = {}) {
    Handler& kept = keep(handlers_, Handler{std::move(options), std::move(run)});
    convene_handler_t handler{};
    handler.struct_size = sizeof handler;
    handler.flags = kept.run_inline ? CONVENE_HANDLER_INLINE : 0;
    handler.run = Handler::on_run;
    handler.allocate = kept.allocate ? Handler::on_allocate : nullptr;
    handler.release = kept.release ? Handler::on_release : nullptr;
    handler.arg = &kept;
    check(convene_fabric_handle(fabric_, function, &handler));
  }
  std::string call(Peer peer, uint32_t function, const Pieces& request = {},
                   TimeLimit limit = forever) {
    const Completion pending = call_async(peer, function, request, limit);
    return std::string(pending.reply());
  }
  Completion call_async(Peer peer, uint32_t function, const Pieces& request = {},
                        TimeLimit limit = forever) {
    return start(convene_fabric_call, peer, function, request.data(), request.count(),
                 limit.milliseconds());
  }
  Completion send(Peer peer, uint32_t function, const Pieces& message = {},
                  TimeLimit limit = forever) {
    return start(convene_fabric_send, peer, function, message.data(), message.count(),
                 limit.milliseconds());
  }

  // Returns the URL at which clients can connect.
  std::string listen(ListenOptions options = {}) {
    Hooks& kept = keep(hooks_, Hooks{std::move(options)});
    convene_listen_options_t given{};
    given.struct_size = sizeof given;
    given.url = kept.url.c_str();
    given.name = kept.name.empty() ? nullptr : kept.name.c_str();
    given.max_clients = kept.max_clients;
    given.on_connect = Hooks::connect;
    given.on_disconnect = Hooks::disconnect;
    given.arg = &kept;
    check(convene_fabric_listen(fabric_, &given));
    const char* url = nullptr;
    check(convene_fabric_address(fabric_, &url, nullptr));
    return url;
  }
  uint16_t port() { return result<uint16_t>(convene_fabric_address, nullptr); }
  Peer connect(const std::string& url, TimeLimit limit = forever) {
    return result<Peer>(convene_fabric_connect, url.c_str(), limit.milliseconds());
  }
  Peer find(const std::string& name, TimeLimit limit = forever) {
    return result<Peer>(convene_fabric_find, name.c_str(), limit.milliseconds());
  }
  // These return whether the shutdown has drained every call within the limit.
  bool shutdown(TimeLimit limit = forever) {
    return drained(convene_fabric_shutdown(fabric_, limit.milliseconds()));
  }
  bool wait(TimeLimit limit = forever) {
    return drained(convene_fabric_wait(fabric_, limit.milliseconds()));
  }

  Completion ping(Peer peer, TimeLimit limit = forever) {
    return start(convene_fabric_ping, peer, limit.milliseconds());
  }
  void remove(Peer peer) { check(convene_fabric_remove(fabric_, peer)); }
  void remove_host(const std::string& host) {
    check(convene_fabric_remove_host(fabric_, host.c_str()));
  }
  convene_path_t path(Peer peer) { return sized_result<convene_path_t>(convene_fabric_path, peer); }
  convene_fabric_counters_t counters() {
    return sized_result<convene_fabric_counters_t>(convene_fabric_counters);
  }

 private:
  // The library catches what handlers, allocators and on_connect throw.
  struct Handler : HandlerOptions {
    static int on_run(convene_call_t* handle, void* self) {
      Call request(handle);
      static_cast<Handler*>(self)->run(request);
      return 0;
    }
    static int on_allocate(convene_buffer_t* buffer, void* self) {
      *buffer = static_cast<Handler*>(self)->allocate(buffer->size);
      return 0;
    }
    static void on_release(const convene_buffer_t* buffer, void* self) {
      static_cast<Handler*>(self)->release(*buffer);
    }
    std::function<void(Call&)> run;
  };

  struct Hooks : ListenOptions {
    static int connect(const char* address, uint32_t worker, void** session, void* self) {
      if (auto& hook = static_cast<Hooks*>(self)->on_connect) *session = hook(address, worker);
      return 0;
    }
    static void disconnect(void* session, void* self) {
      if (auto& hook = static_cast<Hooks*>(self)->on_disconnect) hook(session);
    }
  };

  static void check(int status) { detail::check_fabric(status); }
  static bool drained(int status) {
    if (status != CONVENE_ERR_PENDING) check(status);
    return status == CONVENE_OK;
  }
  template <class Result, class Function, class... Args>
  Result result(Function function, Args... args) {
    Result value{};
    check(function(fabric_, args..., &value));
    return value;
  }
  template <class Struct, class Function, class... Args>
  Struct sized_result(Function function, Args... args) {
    Struct value{};
    value.struct_size = sizeof value;
    check(function(fabric_, args..., &value));
    return value;
  }
  template <class Function, class... Args>
  Completion start(Function function, Args... args) {
    return Completion(result<convene_op_t*>(function, args...));
  }
  template <class T>
  T& keep(std::list<T>& list, T item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return list.emplace_back(std::move(item));
  }

  std::mutex mutex_;
  std::list<Handler> handlers_;
  std::list<Hooks> hooks_;
  convene_fabric_t* fabric_ = nullptr;
};

}  // namespace convene

#endif
