#include "client/fabric/base/settings.h"

#include <algorithm>

namespace convene::fabric {
namespace {

constexpr size_t kLongestName = 200;
constexpr size_t kShortestSecret = 16;

uint32_t bounded(std::string_view option, uint32_t value, uint32_t fallback, uint32_t most) {
  if (value > most) {
    throw Failure(CONVENE_ERR_LIMIT, "{} is {}; the most is {}", option, value, most);
  }
  return value == 0 ? fallback : value;
}

std::string secret_of(const convene_fabric_options_t& options) {
  if (options.secret == nullptr && options.secret_size == 0) return {};
  if (options.secret == nullptr || options.secret_size < kShortestSecret) {
    throw Failure(CONVENE_ERR_INVALID, "a secret needs at least {} bytes", kShortestSecret);
  }
  return {static_cast<const char*>(options.secret), options.secret_size};
}

}  // namespace

std::string_view checked_name(const char* name, std::string_view what) {
  if (name == nullptr || *name == '\0') {
    throw Failure(CONVENE_ERR_INVALID, "a {} needs a name", what);
  }
  const size_t length = strnlen(name, kLongestName + 1);
  if (length > kLongestName) {
    throw Failure(CONVENE_ERR_LIMIT, "a {}'s name has at most {} bytes", what, kLongestName);
  }
  return {name, length};
}

void check_flags(unsigned flags, unsigned known) {
  if ((flags & ~known) == 0) return;
  throw Failure(CONVENE_ERR_INVALID, "the flags {:#x} include an unknown one", flags);
}

Settings::Settings(const convene_fabric_options_t& options)
    : connect_all(options.flags & CONVENE_FABRIC_CONNECT_ALL),
      manual(options.flags & CONVENE_FABRIC_MANUAL),
      name(options.name ? checked_name(options.name, "fabric") : "default"),
      devices(options.devices ? options.devices : ""),
      transports(options.transports ? options.transports : ""),
      workers(bounded("workers", options.workers, 1, 256)),
      handler_threads(bounded("handler_threads", options.handler_threads, 4, 1024)),
      batch(bounded("batch", options.batch, 128, 1 << 20)),
      queue_depth(bounded("queue_depth", options.queue_depth, 4096, 1 << 20)),
      spin(Nanos{options.spin_us == 0 ? 50 : std::max(options.spin_us, 0)} * 1000),
      silence(bounded("silence_ms", options.silence_ms, 10'000, UINT32_MAX) * kMillisecond),
      setup(bounded("setup_ms", options.setup_ms, 60'000, UINT32_MAX) * kMillisecond),
      secret(secret_of(options)),
      cuda_context(options.cuda_context),
      on_worker(options.on_worker),
      arg(options.arg) {
  check_flags(options.flags, CONVENE_FABRIC_CONNECT_ALL | CONVENE_FABRIC_MANUAL);
}

}  // namespace convene::fabric
