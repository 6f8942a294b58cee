// libconvene for C++17 and later: handles free themselves, and failures throw.
// See docs/reference/api.md.
#ifndef CONVENE_CONVENE_HPP
#define CONVENE_CONVENE_HPP

#include <convene/convene.h>

#include <chrono>
#include <climits>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace convene {

class Exception : public std::runtime_error {
 public:
  Exception(int status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  // One of the CONVENE_ERR_ constants.
  int status() const noexcept { return status_; }

 private:
  int status_;
};

// Any std::chrono duration, or `forever`. A negative one has passed, as `deadline - now` may have.
class TimeLimit {
 public:
  constexpr TimeLimit() = default;
  template <class Rep, class Period>
  constexpr TimeLimit(std::chrono::duration<Rep, Period> limit) {
    const std::chrono::duration<double, std::milli> wanted = limit;
    if (wanted.count() <= 0) {
      milliseconds_ = 0;
    } else if (wanted.count() < INT_MAX) {
      milliseconds_ = std::chrono::ceil<std::chrono::duration<int, std::milli>>(wanted).count();
    }
  }
  // As the C interface takes it.
  constexpr int milliseconds() const { return milliseconds_; }

 private:
  int milliseconds_ = CONVENE_FOREVER;
};

inline constexpr TimeLimit forever{};

namespace detail {

inline int check(int status) {
  if (status < 0) throw Exception(status, convene_last_error());
  return status;
}

template <class Call>
std::string_view lent_by(Call call) {
  const void* value = nullptr;
  size_t size = 0;
  check(call(&value, &size));
  return {static_cast<const char*>(value), size};
}

inline std::vector<const char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<const char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(word.c_str());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace detail

// A non-blocking fence, get, or wait for deaths.
class [[nodiscard]] Request {
 public:
  explicit Request(convene_request_t* request) : request_(request, convene_request_free) {}

  // False if it is still unfinished after `limit`. Throws if it failed.
  bool wait(TimeLimit limit = forever) {
    const int status = convene_wait(request_.get(), limit.milliseconds());
    return status != CONVENE_ERR_TIMEOUT && detail::check(status) == CONVENE_OK;
  }
  bool test() { return wait(std::chrono::milliseconds(0)); }
  // Waits, and gives the value. A fence has none.
  std::string_view value() {
    wait();
    return detail::lent_by(
        [&](auto value, auto size) { return convene_request_value(request_.get(), value, size); });
  }

 private:
  std::unique_ptr<convene_request_t, void (*)(convene_request_t*)> request_;
};

struct SpawnProgram {
  uint32_t count = 1;
  std::vector<std::string> argv{};
  std::vector<std::string> env{};  // NAME=VALUE
  std::string directory{};         // empty: the job's
  std::string hosts{};             // empty: the least busy of the job's
};

// Every string_view that it gives is valid until it is finalized or destroyed. So a temporary
// client gives none: the calls that are marked & need one with a name.
class Client {
 public:
  using Ranks = std::vector<uint32_t>;

  Client() : client_(std::make_shared<Handle>(join(), convene_finalize)) {}
  Client(Client&&) = default;
  Client& operator=(Client&&) = default;

  convene_t* native_handle() const& noexcept { return handle(); }
  void native_handle() const&& = delete;
  uint32_t rank() const noexcept { return convene_rank(handle()); }
  uint32_t size() const noexcept { return convene_size(handle()); }
  int fd() { return detail::check(convene_fd(handle())); }
  void set_timeout(TimeLimit limit) {
    detail::check(convene_set_timeout(handle(), limit.milliseconds()));
  }

  void put(const std::string& key, std::string_view value, convene_scope_t scope = CONVENE_GLOBAL) {
    detail::check(convene_put(handle(), scope, key.c_str(), value.data(), value.size()));
  }
  void commit() { detail::check(convene_commit(handle())); }

  // Without ranks, the whole job. Braces need overloads of their own, or `{1}` would be flags.
  void fence(unsigned flags = 0) { fence(Ranks(), flags); }
  void fence(std::initializer_list<uint32_t> ranks, unsigned flags = 0) {
    fence(Ranks(ranks), flags);
  }
  void fence(const Ranks& ranks, unsigned flags = 0) {
    detail::check(convene_fence(handle(), ranks.data(), ranks.size(), flags));
  }
  Request fence_nb(unsigned flags = 0) { return fence_nb(Ranks(), flags); }
  Request fence_nb(std::initializer_list<uint32_t> ranks, unsigned flags = 0) {
    return fence_nb(Ranks(ranks), flags);
  }
  Request fence_nb(const Ranks& ranks, unsigned flags = 0) {
    convene_request_t* request = nullptr;
    detail::check(convene_fence_nb(handle(), ranks.data(), ranks.size(), flags, &request));
    return Request(request);
  }

  std::string_view get(uint32_t rank, const std::string& key) & {
    return detail::lent_by([&](auto value, auto size) {
      return convene_get(handle(), rank, key.c_str(), value, size);
    });
  }
  Request get_nb(uint32_t rank, const std::string& key) & {
    convene_request_t* request = nullptr;
    detail::check(convene_get_nb(handle(), rank, key.c_str(), &request));
    return Request(request);
  }

  std::string_view attribute(uint32_t rank, const std::string& name) & {
    const char* value = nullptr;
    detail::check(convene_attribute(handle(), rank, name.c_str(), &value));
    return value;
  }
  uint32_t attribute_u32(uint32_t rank, const std::string& name) {
    uint32_t value = 0;
    detail::check(convene_attribute_u32(handle(), rank, name.c_str(), &value));
    return value;
  }
  Ranks dead_ranks() {
    Ranks ranks(size());
    size_t count = 0;
    detail::check(convene_dead_ranks(handle(), ranks.data(), ranks.size(), &count));
    ranks.resize(count);
    return ranks;
  }
  // Finishes once `at_least` ranks have died.
  Request dead_ranks_nb(uint32_t at_least) & {
    convene_request_t* request = nullptr;
    detail::check(convene_dead_ranks_nb(handle(), at_least, &request));
    return Request(request);
  }

  void publish(const std::string& name, std::string_view value) {
    detail::check(convene_publish(handle(), name.c_str(), value.data(), value.size()));
  }
  void unpublish(const std::string& name) {
    detail::check(convene_unpublish(handle(), name.c_str()));
  }
  std::string_view lookup(const std::string& name, TimeLimit limit = std::chrono::seconds(0)) & {
    return detail::lent_by([&](auto value, auto size) {
      return convene_lookup(handle(), name.c_str(), limit.milliseconds(), value, size);
    });
  }

  // Gives the new job's id.
  std::string_view spawn(const std::vector<SpawnProgram>& programs) & {
    std::vector<std::vector<const char*>> lists;
    std::vector<convene_program_t> plain;
    for (const SpawnProgram& program : programs) {
      const auto argv = lists.emplace_back(detail::pointers_to(program.argv)).data();
      const auto env = lists.emplace_back(detail::pointers_to(program.env)).data();
      plain.push_back({sizeof(convene_program_t), program.count, argv, env,
                       program.directory.c_str(), program.hosts.c_str()});
    }
    const char* job = nullptr;
    detail::check(convene_spawn(handle(), plain.data(), plain.size(), &job));
    return job;
  }

  void abort(int status, const std::string& message) {
    detail::check(convene_abort(handle(), status, message.c_str()));
  }
  // The destructor does the same, but cannot report a failure. While a Fabric uses the client,
  // this only commits, and the rest follows when that closes.
  void finalize() {
    const std::shared_ptr<Handle> last = std::move(client_);
    if (!last) return;
    detail::check(last.use_count() > 1 ? convene_commit(last->get())
                                       : convene_finalize(last->release()));
  }

 private:
  friend class Fabric;
  using Handle = std::unique_ptr<convene_t, int (*)(convene_t*)>;

  convene_t* handle() const noexcept { return client_ ? client_->get() : nullptr; }
  static convene_t* join() {
    convene_t* client = nullptr;
    detail::check(convene_init(&client));
    return client;
  }

  std::shared_ptr<Handle> client_;
};

}  // namespace convene

#endif
