// Asking every host of a job the same question.
#pragma once

#include "client/cli/tree/discovery.h"
#include "client/display/json.h"
#include "common/os/system.h"

namespace convene {

template <class Report>
struct Inquiry {
  std::vector<std::pair<HostIndex, Report>> reports;
  HostSet silent;  // the hosts that should have answered
};

// Those of `hosts` that are up.
RankSet reachable(const wire::TreeState& tree, const HostSet& hosts);
// "node1", or "node1, node2, node3 and 5 more".
std::string host_names(const wire::TreeState& tree, const HostSet& hosts);
Json host_names_json(const wire::TreeState& tree, const HostSet& hosts);
// Says on standard error that these have not answered, if there are any.
void warn_of_silence(const wire::TreeState& tree, const HostSet& hosts);

template <class Report>
Inquiry<Report> inquire(Control& control, const wire::TreeState& tree, wire::Query query,
                        Millis patience = kAnswerPatience) {
  query.topic = Report::kTopic;
  query.hosts = reachable(tree, query.hosts);
  Inquiry<Report> inquiry{.silent = query.hosts};
  if (query.hosts.empty()) return inquiry;
  for (const auto& answer : control.ask(query, query.hosts, monotonic_millis() + patience)) {
    if (!inquiry.silent.contains(answer.host)) continue;
    if (!answer.error.empty()) fail("{}: {}", tree.hosts[answer.host].name, answer.error);
    inquiry.silent.remove(answer.host);
    inquiry.reports.emplace_back(answer.host, wire::decode<Report>(answer.body));
  }
  return inquiry;
}

}  // namespace convene
