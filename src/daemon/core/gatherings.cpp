#include "daemon/core/gatherings.h"

namespace convene::core {

void Gatherings::begin(const wire::Query& query) {
  const TreeShape& shape = context_.shape;
  HostSet subtree = HostSet::only(shape.self());
  for (const TreeShape::Branch& branch : shape.branches()) subtree.add(branch.hosts());
  const Key key{query.client, query.ticket};
  const HostSet& missing = open_[key].missing = query.hosts.intersection(subtree);
  // When a host is silent, the root waits a little longer than the others for what they have.
  const Millis patience =
      wire::decode<wire::Look>(query.argument).longest() + (shape.is_root() ? kSlack : kSlack / 2);
  deadlines_.set(key, deadline_after(context_.now, missing.empty() ? 0 : patience));
}

void Gatherings::add(wire::Gathered part) {
  const auto found = open_.find({part.client, part.ticket});
  if (found == open_.end()) return send_up(part);  // it is late, but the root may still wait
  Gathering& gathering = found->second;
  gathering.missing = gathering.missing.minus(part.report.hosts);
  gathering.report.merge(std::move(part.report));
  if (gathering.missing.empty()) finish(found->first);
}

void Gatherings::on_deadline() {
  while (const auto key = deadlines_.take_due(context_.now)) finish(*key);
}

void Gatherings::finish(Key key) {
  deadlines_.cancel(key);
  wire::StacksReport report = std::move(open_.extract(key).mapped().report);
  if (!context_.shape.is_root()) return send_up({key.first, key.second, std::move(report)});
  context_.send(kRootHost,
                wire::Answer{key.first, key.second, kRootHost, "", Bytes(wire::encode(report))});
}

void Gatherings::send_up(const wire::Gathered& part) {
  if (!context_.shape.is_root())
    context_.links.send_unkept(Links::kUp, {{wire::Gathered::kKind}, Bytes(wire::encode(part))});
}

}  // namespace convene::core
