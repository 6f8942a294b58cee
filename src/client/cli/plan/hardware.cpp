#include "client/cli/plan/hardware.h"

#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kPatience = 120000;

}  // namespace

std::vector<wire::BindResult> ask_binding(Control& control, const wire::TreeSpec& tree,
                                          const wire::BindRequest& request, const HostSet& hosts) {
  const wire::Query query{
      .topic = "bind", .argument = Bytes(wire::encode(request)), .hosts = hosts};
  std::vector<wire::BindResult> results(tree.hosts.size());
  HostSet silent = hosts;
  for (const wire::Answer& answer : control.ask(query, hosts, monotonic_millis() + kPatience)) {
    wire::BindResult& result = results.at(answer.host);
    result.error = answer.error;
    if (result.error.empty()) result = wire::decode<wire::BindResult>(answer.body);
    if (!result.error.empty()) fail("{}: {}", tree.hosts[answer.host].name, result.error);
    silent.remove(answer.host);
  }
  if (!silent.empty()) fail("{} did not describe its hardware", tree.hosts[silent.front()].name);
  return results;
}

void place_on_hardware(Control& control, const wire::TreeSpec& tree, const HostOptions& options,
                       wire::JobSpec& job) {
  if (!job.binding.sets_rank_count()) return;
  RankSet chosen;
  for (HostIndex host = 0; host < tree.hosts.size(); ++host) {
    if (tree.hosts[host].slots > 0) chosen.add(host);
  }
  const wire::BindRequest request{.policy = job.binding, .env = environment_of_ranks(job)};
  std::vector<std::uint32_t> slots;
  for (const wire::BindResult& result : ask_binding(control, tree, request, chosen)) {
    slots.push_back(result.slots);
  }
  // Asked to run a rank, a host with no room for one says why.
  for (const HostIndex host : chosen) {
    if (slots[host] > 0) continue;
    const wire::BindRequest one{.policy = job.binding, .ranks = 1, .env = request.env};
    ask_binding(control, tree, one, HostSet::only(host));
  }
  place_on_slots(options, slots, job);
}

std::vector<std::string> environment_of_ranks(const wire::JobSpec& job) {
  std::vector<std::string> environment = job.env;
  const wire::Program& program = job.programs.front();
  environment.insert(environment.end(), program.env.begin(), program.env.end());
  for (const std::string& name : program.unset) {
    std::erase_if(environment, [&](const auto& entry) { return variable_name(entry) == name; });
  }
  return environment;
}

}  // namespace convene
