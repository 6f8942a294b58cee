#include "client/fabric/ucx/context.h"

#include <net/if.h>
#include <unistd.h>

#include <cstdlib>

#include "client/fabric/base/cuda.h"
#include "common/base/text.h"

namespace convene::fabric {
namespace {

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

// UCX only warns of an unknown device, and goes on without a network.
void check_devices(std::string_view devices) {
  if (devices.empty() || devices == "all" || devices.starts_with('^')) return;
  for (const std::string_view device : split(devices, ',')) {
    const std::string name(device.substr(0, device.find(':')));
    const bool rdma = !name.empty() && access(("/sys/class/infiniband/" + name).c_str(), F_OK) == 0;
    if (!rdma && if_nametoindex(name.c_str()) == 0) {
      throw Failure(CONVENE_ERR_UNSUPPORTED, "this host has no device '{}'; see `ucx_info -d`",
                    name);
    }
  }
}

// Changes the defaults that do not suit, unless the user's variables speak.
void set_preferences(ucp_config_t* config, bool shared_memory, bool tcp) {
  const auto prefer = [&](const char* key, const char* variable, const char* value = "y") {
    if (getenv(variable) == nullptr) ucp_config_modify(config, key, value);
  };
  unsigned major = 0, minor = 0, release = 0;
  ucp_get_version(&major, &minor, &release);
  const bool is_old = major == 1 && minor < 15;
  // Endpoints that report a peer's failure use shared memory only with this.
  if (shared_memory) prefer("MM_ERROR_HANDLING", "UCX_POSIX_ERROR_HANDLING");
  // Otherwise connecting to a dead host stops the worker, and all its other peers, for minutes.
  if (tcp) prefer(is_old ? "CONN_NB" : "TCP_CONN_NB", "UCX_TCP_CONN_NB");
  // UCX 1.13 aborts if one of its TCP puts is acknowledged while the endpoint is being closed.
  if (tcp && is_old) prefer("PUT_ENABLE", "UCX_TCP_PUT_ENABLE", "n");
  // A restarted server gets its port back at once.
  prefer("CM_REUSEADDR", "UCX_TCP_CM_REUSEADDR");
}

Config configure(const Settings& settings, bool shared_memory, bool tcp) {
  ucp_config_t* read = nullptr;
  check_ucx(ucp_config_read(nullptr, nullptr, &read), "read the UCX_ variables",
            CONVENE_ERR_INVALID);
  Config config(read, ucp_config_release);
  set_preferences(read, shared_memory, tcp);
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

// UCX lists a resource as "resource 2 : md 1 dev 1 flags -- tcp/eth0".
Transports transports_of(ucp_context_h context) {
  const std::string resources = printed([&](FILE* to) { ucp_context_print_info(context, to); });
  const auto has = [&](const std::string& text) { return resources.find(text) != resources.npos; };
  Transports transports{has(" posix/") || has(" sysv/"),
                        has(" rc_") || has(" dc_") || has(" ud_") || has(" srd/"),
                        Interface::list()};
  std::erase_if(transports.tcp,
                [&](const Interface& one) { return !has(" tcp/" + one.name + "\n"); });
  return transports;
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

UcxContext::UcxContext(const Settings& settings) {
  context_.reset(start_ucx(configure(settings, true, true)));
  transports_ = transports_of(get());
  // UCX 1.13 would print a warning about a setting for a transport that it does not have.
  if (!transports_.shared_memory || transports_.tcp.empty()) {
    context_.reset(
        start_ucx(configure(settings, transports_.shared_memory, !transports_.tcp.empty())));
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
  if (memory != CONVENE_MEMORY_CUDA)
    throw Failure(CONVENE_ERR_INVALID, "{} is not a memory type", memory);
  if (!has_cuda_) {
    throw Failure(CONVENE_ERR_UNSUPPORTED,
                  "UCX {} has no CUDA support here: it needs its cuda modules, a driver and a GPU",
                  ucp_get_version_string());
  }
}

}  // namespace convene::fabric
