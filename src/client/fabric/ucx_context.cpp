#include "client/fabric/ucx_context.h"

#include <net/if.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "client/fabric/cuda.h"
#include "common/base/text.h"

namespace convene::fabric {
namespace {

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

// A setting whose default does not suit; the user's variable still wins.
struct Preference {
  const char* key;
  const char* value;
  const char* variable;
  std::array<const char*, 2> transports;  // that it concerns, as UCX lists them
};

constexpr Preference kPreferences[] = {
    // Endpoints that report a peer's failure use shared memory only with this.
    {"MM_ERROR_HANDLING", "y", "UCX_POSIX_ERROR_HANDLING", {" posix/", " sysv/"}},
    // Otherwise connecting to a dead host stops the worker, and all its other peers, for minutes.
    {"TCP_CONN_NB", "y", "UCX_TCP_CONN_NB", {" tcp/"}},
    // A restarted server gets its port back at once.
    {"CM_REUSEADDR", "y", "UCX_TCP_CM_REUSEADDR", {"/"}},
};

// UCX only warns of an unknown device, and goes on without a network.
void check_devices(std::string_view devices) {
  if (devices == "all" || devices.starts_with('^')) return;
  for (const std::string& name : device_names(devices)) {
    const bool rdma = !name.empty() && access(("/sys/class/infiniband/" + name).c_str(), F_OK) == 0;
    if (!rdma && if_nametoindex(name.c_str()) == 0) {
      throw Failure(CONVENE_ERR_UNSUPPORTED, "this host has no device '{}'; see `ucx_info -d`",
                    name);
    }
  }
}

// Old releases know a transport's setting only without the transport's name, new ones only with it.
const char* spelt(const char* key) {
  unsigned major = 0, minor = 0, release = 0;
  ucp_get_version(&major, &minor, &release);
  const bool is_old = major == 1 && minor < 15;
  return is_old && std::string_view(key).starts_with("TCP_") ? key + strlen("TCP_") : key;
}

Config configure(const Settings& settings, std::span<const Preference> preferences) {
  ucp_config_t* read = nullptr;
  check_ucx(ucp_config_read(nullptr, nullptr, &read), "read the UCX_ variables",
            CONVENE_ERR_INVALID);
  Config config(read, ucp_config_release);
  for (const Preference& preference : preferences) {
    if (!getenv(preference.variable))
      ucp_config_modify(read, spelt(preference.key), preference.value);
  }
  check_devices(settings.devices);
  for (auto [key, value] :
       {std::pair("NET_DEVICES", &settings.devices), {"TLS", &settings.transports}}) {
    if (value->empty()) continue;
    check_ucx(ucp_config_modify(read, key, value->c_str()), fmt::format("use '{}'", *value),
              CONVENE_ERR_INVALID);
  }
  return config;
}

ucp_context_h start_ucx(const Config& config) {
  // Atomics are messages: UCX 1.22 fails its own on an endpoint that reports a peer's failure.
  const ucp_params_t params{
      .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
      .features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
      .mt_workers_shared = 1};
  ucp_context_h context = nullptr;
  const ucs_status_t status = ucp_init(&params, config.get(), &context);
  check_ucx(status, "start UCX with the chosen transports and devices",
            status == UCS_ERR_NO_DEVICE ? int{CONVENE_ERR_UNSUPPORTED} : CONVENE_ERR_SYSTEM);
  return context;
}

std::vector<Preference> preferences_that_apply(ucp_context_h context) {
  const std::string resources = printed([&](FILE* to) { ucp_context_print_info(context, to); });
  std::vector<Preference> chosen(std::begin(kPreferences), std::end(kPreferences));
  std::erase_if(chosen, [&](const Preference& preference) {
    return std::none_of(
        preference.transports.begin(), preference.transports.end(),
        [&](const char* name) { return name && resources.find(name) != std::string::npos; });
  });
  return chosen;
}

}  // namespace

void check_ucx(ucs_status_t status, std::string_view what, int failure) {
  if (status != UCS_OK) throw Failure(failure, "cannot {}: {}", what, ucs_status_string(status));
}

std::string printed(const std::function<void(FILE*)>& print) {
  char* text = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  if (stream == nullptr) throw std::bad_alloc();
  print(stream);
  fclose(stream);
  const std::unique_ptr<char, decltype(&free)> owner(text, free);
  return {text, size};
}

std::vector<std::string> device_names(std::string_view devices) {
  std::vector<std::string> names;
  if (devices.empty()) return names;
  for (const std::string_view device : split(devices, ',')) {
    names.emplace_back(device.substr(0, device.find(':')));
  }
  return names;
}

UcxContext::UcxContext(const Settings& settings) {
  context_.reset(start_ucx(configure(settings, kPreferences)));
  // UCX 1.13 would print a warning about a setting for a transport that it does not have.
  if (const auto fewer = preferences_that_apply(get()); fewer.size() < std::size(kPreferences)) {
    context_.reset(start_ucx(configure(settings, fewer)));
  }

  ucp_context_attr_t attributes{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  check_ucx(ucp_context_query(get(), &attributes), "ask UCX for its memory types");
  has_cuda_ = attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
  if (settings.cuda_context != nullptr) {
    check(CONVENE_MEMORY_CUDA);
    require_cuda_driver();
  }
}

void UcxContext::check(Pieces pieces) const {
  for (const Buffer& piece : pieces) {
    if (piece.data == nullptr && piece.size > 0) {
      throw Failure(CONVENE_ERR_INVALID, "a buffer of {} bytes has no memory", piece.size);
    }
    check(piece.memory);
  }
}

void UcxContext::check(convene_memory_t memory) const {
  if (memory == CONVENE_MEMORY_HOST) return;
  if (memory != CONVENE_MEMORY_CUDA) throw Failure(CONVENE_ERR_INVALID, "unknown memory type");
  if (!has_cuda_) {
    throw Failure(CONVENE_ERR_UNSUPPORTED,
                  "UCX {} has no CUDA support here: it needs its cuda modules, a driver and a GPU",
                  ucp_get_version_string());
  }
}

}  // namespace convene::fabric
