#include "daemon/core/root/warm_hosts.h"

#include <fmt/core.h>

#include <utility>

namespace convene::core {
namespace {

// Nobody knows whose ranks a spare will get, so it expects those of the last host.
Placement with_spare_as_last(const Placement& placement, HostIndex spare) {
  if (placement.hosts().contains(spare)) return placement;
  const HostIndex last = placement.host_of(placement.size() - 1);
  Placement result;
  for (const Placement::Block& block : placement.blocks()) {
    for (HostIndex host = block.first_host; host < block.first_host + block.hosts; ++host)
      result.append(host == last ? spare : host, block.ranks_each);
  }
  return result;
}

}  // namespace

HostSet WarmHosts::cold_among(const HostSet& spares, const Members& members) const {
  HostSet cold;
  for (const HostIndex host : spares.minus(hosts_)) {
    if (members.is_usable(host)) cold.add(host);
  }
  return cold;
}

void WarmHosts::warm_up(Context& context, HostIndex spare, wire::JobSpec spec) {
  hosts_.add(spare);
  spec.placement = with_spare_as_last(spec.placement, spare);
  context.send(spare, wire::WarmUp{std::move(spec)});
}

void WarmHosts::cool_down(Context& context, JobNumber run) const {
  for (const HostIndex host : hosts_) context.send(host, wire::CoolDown{run});
}

std::string WarmHosts::notice_of(const Context& context, const wire::NotForked& news) {
  if (news.host >= context.tree->hosts.size() || std::exchange(has_told_, true)) return {};
  return fmt::format("--preimport cannot be used on {}, so ranks start the ordinary way\n{}",
                     context.name_of(news.host), news.reason);
}

}  // namespace convene::core
