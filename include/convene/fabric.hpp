// libconvene-fabric for C++17 and later: a thin header over <convene/fabric.h>.
// See docs/reference/fabric.md.
#ifndef CONVENE_FABRIC_HPP
#define CONVENE_FABRIC_HPP

#include <convene/fabric.h>

#include <chrono>
#include <convene/convene.hpp>
#include <cstdint>
#include <cstdio>
#include <exception>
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
#if __cplusplus >= 202002L
#include <span>
#endif

namespace convene {

namespace detail {
inline void check_fabric(int status) {
  if (status < 0) throw Exception(status, convene_fabric_last_error());
}

// Whether a range's items outlive it. Any other range is taken to own them.
template <class Range>
inline constexpr bool is_view = false;
template <class... Traits>
inline constexpr bool is_view<std::basic_string_view<Traits...>> = true;
#if __cplusplus >= 202002L
template <class Item, size_t N>
inline constexpr bool is_view<std::span<Item, N>> = true;
#endif

template <class Range, class = void>
inline constexpr bool owns_items = false;
template <class Range>
inline constexpr bool owns_items<Range, std::void_t<decltype(std::data(std::declval<Range&>()))>> =
    !is_view<std::remove_const_t<Range>>;

using Owners = std::vector<std::shared_ptr<const void>>;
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
  template <class Range, class = std::enable_if_t<detail::owns_items<Range>>>
  Buffer(const Range&&) = delete;  // a temporary is gone before its Buffer is used: give it a name

  std::string_view view() const { return {static_cast<const char*>(data), size}; }
};

// Part of a request, which is gone when its handler returns.
struct RequestBuffer : Buffer {
  explicit RequestBuffer(const convene_buffer_t& buffer) : Buffer(buffer) {}
};

namespace detail {

template <class Data>
using IfData = std::enable_if_t<std::is_constructible_v<Buffer, std::remove_reference_t<Data>&>>;

// Memory that an operation may be started on, and what becomes of it after the statement.
struct Piece {
  Piece(const void* start, size_t bytes, convene_memory_t type = CONVENE_MEMORY_HOST)
      : buffer(start, bytes, type) {}
  template <class Data, class = IfData<Data>>
  Piece(Data&& data) {
    using Plain = std::decay_t<Data>;
    if constexpr (std::is_reference_v<Data> || !owns_items<Data>) {
      buffer = data;
      may_go = std::is_same_v<Plain, RequestBuffer> || std::is_same_v<Plain, const char*>;
    } else if constexpr (std::is_trivially_destructible_v<Data>) {
      // It holds its items as std::array does, or points to them as an initializer_list does.
      buffer = data;
      may_go = true;
      const auto offset =
          reinterpret_cast<uintptr_t>(buffer.data) - reinterpret_cast<uintptr_t>(&data);
      if (offset < sizeof data) *this = copy_of(buffer);
    } else {
      const auto kept = std::make_shared<Plain>(std::forward<Data>(data));
      buffer = *kept;
      owner = kept;
    }
  }
  static Piece copy_of(const Buffer& memory);

  Buffer buffer;
  std::shared_ptr<const void> owner;  // of a temporary
  bool may_go = false;                // a request, or a C string such as c_str() gives
};

inline Piece Piece::copy_of(const Buffer& memory) {
  return std::string(memory.view());
}

// Ends an operation, and only then lets go of its temporaries.
struct Finish {
  void operator()(convene_op_t* op) const {
    const void* reply = nullptr;
    if (convene_op_wait(op, CONVENE_FOREVER) != CONVENE_ERR_INVALID ||
        convene_op_reply(op, &reply, nullptr) != CONVENE_ERR_PENDING) {
      return convene_op_free(op);
    }
    // A worker's turn cannot wait, so the operation goes on by itself.
    if (borrows) {
      std::fputs(
          "convene: an unfinished Completion was destroyed in a callback, hook or inline handler, "
          "which cannot wait for its memory: use then()\n",
          stderr);
      std::terminate();
    }
    const auto release = [](convene_op_t*, int, void* kept) { delete static_cast<Owners*>(kept); };
    convene_op_then(op, release, new Owners(owners));
  }

  Owners owners;
  bool borrows = false;  // the operation uses memory of the caller's
};

}  // namespace detail

// An argument that is one buffer, or several: `data`, `{&word, 8}`, `{header, body}` or a vector.
// It takes over a temporary container, which then lasts as long as the operation.
class Pieces {
 public:
  Pieces() = default;
  Pieces(const void* start, size_t bytes) : Pieces(Buffer(start, bytes)) {}
  template <class Data, class = detail::IfData<Data>,
            class = std::enable_if_t<!std::is_same_v<std::decay_t<Data>, std::vector<Buffer>>>>
  Pieces(Data&& one) {
    one_ = note(std::forward<Data>(one));
  }
  Pieces(std::initializer_list<detail::Piece> list) { add(list); }
  Pieces(const std::vector<Buffer>& list) { add(list); }

  const convene_buffer_t* data() const { return several_.empty() ? &one_ : several_.data(); }
  size_t count() const { return several_.empty() ? 1 : several_.size(); }

 private:
  friend class Call;
  friend class Fabric;

  template <class List>
  void add(const List& list) {
    several_.reserve(list.size());
    for (const auto& piece : list) several_.push_back(note(piece));
  }
  Buffer note(const detail::Piece& piece) {
    if (piece.owner) {
      owners_.push_back(piece.owner);
    } else if (piece.may_go && piece.buffer.memory == CONVENE_MEMORY_HOST) {
      may_go_.push_back(several_.size());
    } else if (piece.buffer.size > 0) {
      borrows_ = true;
    }
    return piece.buffer;
  }
  // The same bytes, with copies of those that may go while an operation is in flight.
  Pieces lasting() const {
    Pieces copy = *this;
    for (const size_t index : std::exchange(copy.may_go_, {})) {
      convene_buffer_t& place = several_.empty() ? copy.one_ : copy.several_[index];
      place = copy.note(detail::Piece::copy_of(place));
    }
    return copy;
  }
  detail::Finish finish() const { return {owners_, borrows_ || !may_go_.empty()}; }

  convene_buffer_t one_{};
  std::vector<convene_buffer_t> several_;
  detail::Owners owners_;
  std::vector<size_t> may_go_;
  bool borrows_ = false;
};

// An operation in flight. Its destructor waits, so memory declared before it is safe.
class [[nodiscard]] Completion {
 public:
  Completion() = default;
  explicit Completion(convene_op_t* op, detail::Finish finish = {}) : op_(op, std::move(finish)) {}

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
  std::string_view reply() const&& = delete;  // it would be gone at once: name the Completion

  // The callback gets the status and a call's reply. It must not wait. Nothing waits for the
  // operation any more, so named memory must be kept until then, as by capturing its owner.
  using Callback = std::function<void(int status, std::string_view reply)>;
  void then(Callback callback) && {
    using Stored = std::pair<Callback, detail::Owners>;
    const auto run = [](convene_op_t* op, int result, void* stored) {
      std::unique_ptr<Stored>(static_cast<Stored*>(stored))->first(result, reply_of(op));
    };
    auto stored =
        std::make_unique<Stored>(std::move(callback), std::move(op_.get_deleter().owners));
    detail::check_fabric(convene_op_then(op_.release(), run, stored.get()));
    static_cast<void>(stored.release());
  }

 private:
  static std::string_view reply_of(const convene_op_t* op) {
    const void* data = nullptr;
    size_t size = 0;
    convene_op_reply(op, &data, &size);
    return {static_cast<const char*>(data), size};
  }

  std::unique_ptr<convene_op_t, detail::Finish> op_;
};

// A request, as its handler sees it. A handler fails the call by throwing.
class Call {
 public:
  explicit Call(convene_call_t* call) : call_(call) {}
  Call(const Call&) = delete;  // it ends with its handler
  Call& operator=(const Call&) = delete;

  RequestBuffer request() const { return RequestBuffer(convene_call_request(call_)); }
  size_t piece_count() const { return convene_call_piece_count(call_); }
  RequestBuffer piece(size_t index) const {
    return RequestBuffer(convene_call_piece(call_, index));
  }
  uint32_t rank() const { return convene_call_rank(call_); }
  void* session() const { return convene_call_session(call_); }

  // Copies the pieces, unless they lie in the request or `owner` keeps them alive.
  void reply(const Pieces& pieces, std::shared_ptr<const void> owner = nullptr) {
    if (!owner) {
      return detail::check_fabric(
          convene_call_reply(call_, pieces.data(), pieces.count(), nullptr, nullptr));
    }
    Pieces* lent = new Pieces(pieces.lasting());
    lent->owners_.push_back(std::move(owner));
    const auto release = [](void* held) { delete static_cast<Pieces*>(held); };
    detail::check_fabric(convene_call_reply(call_, lent->data(), lent->count(), release, lent));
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
      : Fabric(client.native_handle(), options) {
    client_ = client.client_;
  }
  explicit Fabric(const Client&& client, const FabricOptions& options = {}) = delete;
  // This client must outlive the fabric.
  explicit Fabric(convene_t* client, const FabricOptions& options = {}) {
    check(convene_fabric_open(client, &options, &fabric_));
  }
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric() { convene_fabric_close(fabric_); }

  convene_fabric_t* native_handle() const& noexcept { return fabric_; }
  void native_handle() const&& = delete;
  int progress() { return convene_fabric_progress(fabric_); }

  // The memory must outlive the fabric, or be withdrawn first.
  Buffer expose(const std::string& region, Buffer memory) & {
    check(convene_fabric_register(fabric_, region.c_str(), &memory));
    return memory;
  }
  // Zeroed memory, which lasts until it is withdrawn or the fabric closes.
  template <class T = char>
  T* allocate(const std::string& region, size_t count) & {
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

  Completion put(Peer peer, const std::string& region, uint64_t offset, const Pieces& from) & {
    if (!from.may_go_.empty()) return put(peer, region, offset, from.lasting());
    return start(from.finish(), convene_fabric_put, peer, region.c_str(), offset, from.data(),
                 from.count());
  }
  Completion get(Peer peer, const std::string& region, uint64_t offset, const Pieces& into) & {
    return start(into.finish(), convene_fabric_get, peer, region.c_str(), offset, into.data(),
                 into.count());
  }
  Completion fetch_add(Peer peer, const std::string& region, uint64_t offset, uint64_t addend,
                       uint64_t* previous = nullptr) & {
    return start({{}, previous != nullptr}, convene_fabric_fetch_add, peer, region.c_str(), offset,
                 addend, previous);
  }
  Completion compare_swap(Peer peer, const std::string& region, uint64_t offset, uint64_t expected,
                          uint64_t desired, uint64_t* previous) & {
    return start({{}, previous != nullptr}, convene_fabric_compare_swap, peer, region.c_str(),
                 offset, expected, desired, previous);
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
    const Completion pending = start_call(convene_fabric_call, peer, function, request, limit);
    return std::string(pending.reply());
  }
  Completion call_async(Peer peer, uint32_t function, const Pieces& request = {},
                        TimeLimit limit = forever) & {
    if (!request.may_go_.empty()) return call_async(peer, function, request.lasting(), limit);
    return start_call(convene_fabric_call, peer, function, request, limit);
  }
  Completion send(Peer peer, uint32_t function, const Pieces& message = {},
                  TimeLimit limit = forever) & {
    if (!message.may_go_.empty()) return send(peer, function, message.lasting(), limit);
    return start_call(convene_fabric_send, peer, function, message, limit);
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

  Completion ping(Peer peer, TimeLimit limit = forever) & {
    return start({}, convene_fabric_ping, peer, limit.milliseconds());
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
  Completion start(detail::Finish finish, Function function, Args... args) {
    return Completion(result<convene_op_t*>(function, args...), std::move(finish));
  }
  Completion start_call(decltype(&convene_fabric_call) kind, Peer peer, uint32_t function,
                        const Pieces& body, TimeLimit limit) {
    return start(body.finish(), kind, peer, function, body.data(), body.count(),
                 limit.milliseconds());
  }
  template <class T>
  T& keep(std::list<T>& list, T item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return list.emplace_back(std::move(item));
  }

  std::shared_ptr<const void> client_;
  std::mutex mutex_;
  std::list<Handler> handlers_;
  std::list<Hooks> hooks_;
  convene_fabric_t* fabric_ = nullptr;
};

}  // namespace convene

#endif
