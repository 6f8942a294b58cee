#include "client/cli/plan/hardware.h"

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
    if (tree.hosts[host].slots > 0 && !tree.hosts[host].spare) chosen.add(host);
  }
  wire::BindRequest request = bind_query_for(job);
  std::vector<std::uint32_t> slots;
  for (const wire::BindResult& result : ask_binding(control, tree, request, chosen)) {
    slots.push_back(result.slots);
  }
  // Asked to run a rank, a host with no room for one says why.
  request.ranks = 1;
  for (const HostIndex host : chosen) {
    if (slots[host] == 0) ask_binding(control, tree, request, HostSet::only(host));
  }
  place_on_slots(options, slots, job);
}

wire::BindRequest bind_query_for(const wire::JobSpec& job) {
  const wire::Program& program = job.programs.front();
  return {.policy = job.binding,
          .env = job.env,
          .environment = job.environment,
          .program_env = program.env,
          .program_unset = program.unset};
}

}  // namespace convene
