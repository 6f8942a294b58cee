#include "daemon/core/root/hardware.h"

#include "common/base/text.h"

namespace convene::core {
namespace {

constexpr Millis kCountPatience = 70000;  // longer than a host waits for convene-topo
constexpr Millis kFailedCountKept = 10000;
constexpr std::size_t kCountsKept = 64;

}  // namespace

bool selects_devices(std::string_view entry) {
  const std::string_view name = variable_name(entry);
  return name.ends_with("_VISIBLE_DEVICES") || name.starts_with("HWLOC_") ||
         name == "ZE_AFFINITY_MASK" || name == "CUDA_DEVICE_ORDER";
}

std::optional<Hardware::View> Hardware::view_for(const wire::JobSpec& spec) {
  if (surveys_.size() > kCountsKept) forget();
  const wire::BindingPolicy& binding = spec.binding;
  const bool sets_size = binding.sets_rank_count();
  if (!sets_size && binding.gpus_per_rank == 0) return View();
  const Survey& survey =
      count(sets_size ? binding : wire::BindingPolicy{.rank_per_gpu = true}, spec);
  if (survey.counts.empty()) return std::nullopt;
  return View{sets_size ? nullptr : &survey.counts, sets_size ? &survey.counts : nullptr,
              survey.problem};
}

void Hardware::forget() {
  std::erase_if(surveys_, [](const auto& entry) { return !entry.second.counts.empty(); });
}

const Hardware::Survey& Hardware::count(const wire::BindingPolicy& policy,
                                        const wire::JobSpec& spec) {
  wire::BindRequest request{.policy = policy};
  for (const auto* variables : {&spec.env, &spec.programs.front().env}) {
    std::ranges::copy_if(*variables, std::back_inserter(request.env), selects_devices);
  }
  const auto [entry, is_new] = surveys_.try_emplace(wire::encode(request));
  Survey& survey = entry->second;
  const bool is_stale = survey.epoch != members_.epoch() || context_.now >= survey.stale_at;
  if (!is_new && (survey.counts.empty() || !is_stale)) return survey;
  survey = {.epoch = members_.epoch()};
  wire::Query query{.topic = "bind", .argument = Bytes(entry->first)};
  for (HostIndex host = 0; host < members_.size(); ++host) {
    if (members_.is_usable(host) && members_.hosts()[host].slots > 0) query.hosts.add(host);
  }
  polls_.ask(query, kCountPatience,
             [this, &survey, asked = query.hosts](const std::vector<wire::Answer>& answers) {
               on_answers(survey, asked, answers);
             });
  return survey;
}

void Hardware::on_answers(Survey& survey, HostSet asked,
                          const std::vector<wire::Answer>& answers) const {
  survey.counts.resize(members_.size());
  for (const wire::Answer& answer : answers) {
    const auto result = answer.error.empty() ? wire::decode<wire::BindResult>(answer.body)
                                             : wire::BindResult{.error = answer.error};
    survey.counts.at(answer.host) = result.slots;
    if (result.error.empty()) asked.remove(answer.host);
    if (!result.error.empty() && survey.problem.empty())
      survey.problem = context_.name_of(answer.host) + ": " + result.error;
  }
  if (asked.empty()) return;
  if (survey.problem.empty()) survey.problem = members_.names_of(asked) + " did not answer";
  survey.stale_at = context_.now + kFailedCountKept;
}

}  // namespace convene::core
