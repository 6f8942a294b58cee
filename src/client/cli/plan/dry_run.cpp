#include "client/cli/plan/dry_run.h"

#include <map>

#include "client/cli/plan/drawing.h"
#include "client/cli/plan/hardware.h"
#include "client/display/console.h"
#include "client/display/json.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene {
namespace {

// Both are by host index. There are no bindings if the job does not bind.
struct Layout {
  std::vector<RankSet> ranks;
  std::vector<wire::BindResult> bindings;
};

Layout lay_out(const wire::TreeSpec& tree, const Placement& placement) {
  Layout layout{std::vector<RankSet>(tree.hosts.size())};
  for (const Placement::Block& block : placement.blocks()) {
    for (std::uint32_t i = 0; i < block.hosts; ++i) {
      const Rank first = block.first_rank + i * block.ranks_each;
      layout.ranks[block.first_host + i].add_span(first, first + block.ranks_each);
    }
  }
  return layout;
}

void add_bindings(Control& control, const wire::TreeSpec& tree, const wire::JobSpec& job,
                  Layout& layout) {
  if (!job.binding.needs_topology()) return;
  // Hosts that have the same question are asked together.
  std::map<std::pair<std::uint32_t, std::string>, HostSet> alike;
  for (const HostIndex host : job.placement.hosts()) {
    const RankSet& ranks = layout.ranks[host];
    alike[{ranks.size(), wire::encode(job.binding.for_ranks(ranks))}].add(host);
  }
  layout.bindings.resize(tree.hosts.size());
  wire::BindRequest request = bind_query_for(job);
  request.dry_run = true;
  for (const auto& [question, hosts] : alike) {
    request.ranks = question.first;
    request.policy = job.binding.for_ranks(layout.ranks[hosts.front()]);
    std::vector<wire::BindResult> results = ask_binding(control, tree, request, hosts);
    for (const HostIndex host : hosts) layout.bindings[host] = std::move(results[host]);
  }
}

std::string as_text(const wire::TreeSpec& tree, const wire::JobSpec& job, const Layout& layout) {
  std::string text;
  for (const HostIndex host : job.placement.nodes()) {
    const RankSet& ranks = layout.ranks[host];
    text += fmt::format("{}: rank{} {}\n", printable(tree.hosts[host].name),
                        ranks.size() == 1 ? "" : "s", ranks.to_string());
    if (!layout.bindings.empty())
      text += draw_host(layout.bindings[host], ranks, job.binding.membind);
  }
  return text;
}

std::string text_of(const Json& value) {
  return std::string(trim(value.dump()));
}

std::string binding_members(const wire::RankBinding& binding) {
  return fmt::format(R"("cpus":{},"numa_nodes":{},"gpus":{})", text_of(Json::array(binding.cpus)),
                     text_of(Json::array(binding.numa_nodes)), text_of(Json::array(binding.gpus)));
}

// Written a rank at a time, because a document of a million objects would take a gigabyte.
std::string as_json(const wire::TreeSpec& tree, const wire::JobSpec& job, const Layout& layout) {
  const std::string unbound = binding_members({});
  const std::string own_name = text_of(tree.hosts[kRootHost].name);  // the others need no escapes
  std::vector<std::uint32_t> local_ranks(tree.hosts.size());
  std::string text = R"({"ranks":[)";
  for (Rank rank = 0; rank < job.size(); ++rank) {
    const HostIndex host = job.placement.host_of(rank);
    const std::uint32_t local_rank = local_ranks[host]++;
    text += fmt::format(
        R"({}{{"rank":{},"host":{},"local_rank":{},"program":{},{}}})", rank == 0 ? "" : ",", rank,
        host == kRootHost ? own_name : '"' + tree.hosts[host].name + '"', local_rank,
        job.program_of(rank),
        layout.bindings.empty() ? unbound
                                : binding_members(layout.bindings[host].ranks.at(local_rank)));
  }
  return text + "]}\n";
}

}  // namespace

int dry_run(const HostOptions& hosts, wire::JobSpec job, bool wants_json) {
  job.env = current_environment();
  const wire::TreeSpec tree = plan_job(hosts, job);
  std::optional<Control> control;
  // Slurm's CPUs per task alone are not worth a job step.
  const wire::BindingPolicy& binding = job.binding;
  const bool shows_cpus = binding.binds_cpus() &&
                          !(binding.optional && wire::launcher_traits(tree.launcher).is_job_step);
  if (binding.sets_rank_count() || binding.uses_gpus() || shows_cpus) {
    control.emplace(tree).await_tree();
    place_on_hardware(*control, tree, hosts, job);
  }
  Layout layout = lay_out(tree, job.placement);
  if (control) add_bindings(*control, tree, job, layout);
  control.reset();
  print(wants_json ? as_json(tree, job, layout) : as_text(tree, job, layout));
  return 0;
}

std::string draw_placement(Control& control, const wire::TreeSpec& tree, const wire::JobSpec& job,
                           bool wants_json) {
  Layout layout = lay_out(tree, job.placement);
  add_bindings(control, tree, job, layout);
  return wants_json ? as_json(tree, job, layout) : as_text(tree, job, layout);
}

}  // namespace convene
