#include "daemon/core/root/hardware.h"

#include "common/base/text.h"

namespace convene::core {
namespace {

constexpr Millis kCountPatience = 70000;  // longer than a host waits for convene-topo
constexpr std::size_t kCountsKept = 64;

}  // namespace

bool selects_devices(std::string_view entry) {
  const std::string_view name = variable_name(entry);
  return name.ends_with("_VISIBLE_DEVICES") || name.starts_with("HWLOC_") ||
         name == "ZE_AFFINITY_MASK" || name == "CUDA_DEVICE_ORDER";
}

std::optional<Hardware::View> Hardware::view_for(const wire::JobSpec& spec) {
  if (counts_.size() > kCountsKept) forget();
  const wire::BindingPolicy& binding = spec.binding;
  View view;
  if (binding.sets_rank_count()) {
    view.ranks = count(binding, spec);
  } else if (binding.gpus_per_rank > 0) {
    view.gpus = count({.rank_per_gpu = true}, spec);
  }
  for (const Counts* counts : {view.gpus, view.ranks}) {
    if (counts != nullptr && counts->empty()) return std::nullopt;
  }
  return view;
}

void Hardware::forget() {
  std::erase_if(counts_, [](const auto& entry) { return !entry.second.empty(); });
}

const Hardware::Counts* Hardware::count(const wire::BindingPolicy& policy,
                                        const wire::JobSpec& spec) {
  wire::BindRequest request{.policy = policy};
  for (const auto* variables : {&spec.env, &spec.programs.front().env}) {
    std::ranges::copy_if(*variables, std::back_inserter(request.env), selects_devices);
  }
  const auto [entry, is_new] = counts_.try_emplace(wire::encode(request));
  Counts& counts = entry->second;
  if (!is_new) return &counts;
  wire::Query query{.topic = "bind", .argument = Bytes(entry->first)};
  for (HostIndex host = 0; host < members_.size(); ++host) {
    if (members_.is_usable(host) && members_.hosts()[host].slots > 0) query.hosts.add(host);
  }
  polls_.ask(query, kCountPatience, [this, &counts](const std::vector<wire::Answer>& answers) {
    counts.resize(members_.size());
    for (const wire::Answer& answer : answers) {
      counts.at(answer.host) = wire::decode<wire::BindResult>(answer.body).slots;
    }
  });
  return &counts;
}

}  // namespace convene::core
