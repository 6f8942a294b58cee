#include <fmt/core.h>

#include "client/display/screen.h"
#include "client/traffic/quantities.h"
#include "client/traffic/report/report.h"
#include "common/base/listing.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

constexpr std::size_t kMostLinksListed = 20;

std::string transports_of(const Links& links) {
  std::map<std::string, std::size_t> uses;
  for (const auto& [ends, link] : links) {
    if (!link.transport.empty()) ++uses[printable(link.path())];
  }
  if (uses.size() <= 1) return uses.empty() ? "none" : uses.begin()->first;
  std::vector<std::string> parts;
  parts.reserve(uses.size());
  for (const auto& [path, count] : uses) parts.push_back(fmt::format("{} ({})", path, count));
  return join(parts, ", ");
}

std::string name_of(const BadHost& host, const Roster& roster) {
  return "bad host " + roster.name(host.follower);
}

std::string name_of(const BadLink& link, const Roster& roster) {
  return fmt::format("bad link {} - {}", roster.name(link.ends.from), roster.name(link.ends.to));
}

std::string findings_of(const Diagnosis& diagnosis, const Roster& roster) {
  std::vector<std::string> lines;
  for (const BadHost& host : diagnosis.bad_hosts) {
    lines.push_back(name_of(host, roster));
    lines.push_back("  " + host.reason);
  }
  const std::size_t listed = std::min(diagnosis.bad_links.size(), kMostLinksListed);
  for (std::size_t i = 0; i < listed; ++i) {
    lines.push_back(name_of(diagnosis.bad_links[i], roster));
    lines.push_back("  " + diagnosis.bad_links[i].reason);
  }
  if (const std::size_t more = diagnosis.bad_links.size() - listed; more > 0) {
    lines.push_back(fmt::format("and {} more, which --json lists", more));
  }
  for (const std::string& warning : check_warnings(diagnosis, roster)) {
    lines.push_back("warning: " + warning);
  }
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return text;
}

std::string conclusion_of(const Diagnosis& diagnosis, const Roster& roster) {
  const std::size_t hosts = roster.followers.size();
  const std::size_t links = hosts * (hosts - 1);
  if (diagnosis.ok) return fmt::format("OK: all {} links are healthy\n", links);
  const bool all_tested = diagnosis.links.size() == links;
  return fmt::format(
      "{}: bad hosts: {}, bad links: {}{}\n", roster.complete ? "FAILED" : "INCOMPLETE",
      diagnosis.bad_hosts.size(), diagnosis.bad_links.size(),
      all_tested ? "" : fmt::format("; {} of {} links tested", diagnosis.links.size(), links));
}

}  // namespace

std::vector<std::string> check_warnings(const Diagnosis& diagnosis, const Roster& roster) {
  const std::vector<Follower>& fallen = diagnosis.fell_back_to_tcp;
  if (fallen.empty()) return {};
  std::vector<std::string> hosts;
  for (const Follower follower : fallen) {
    const Roster::Entry& entry = roster.followers[follower];
    hosts.push_back(fmt::format("{} ({})", entry.name, join(entry.rdma_devices, ", ")));
  }
  return {
      fmt::format("fell back to TCP despite an RDMA device on {}; look at UCX_TLS, "
                  "UCX_NET_DEVICES and the ports' state in `ibv_devinfo`",
                  name_some(hosts))};
}

std::string check_finding(const Diagnosis& diagnosis, const Roster& roster) {
  std::vector<std::string> culprits;
  for (const BadHost& host : diagnosis.bad_hosts) culprits.push_back(name_of(host, roster));
  for (const BadLink& link : diagnosis.bad_links) culprits.push_back(name_of(link, roster));
  return culprits.empty() ? "" : "the check found " + name_some(culprits);
}

std::string check_text(const Diagnosis& diagnosis, const Roster& roster, const Display& display) {
  std::string text = fmt::format("Transport: {}\n", transports_of(diagnosis.links));
  if (!diagnosis.links.empty()) {
    text += fmt::format("\nRound trip in us, from row to column; typically {}\n{}",
                        format_figure(diagnosis.typical.latency_us),
                        heat_map(Metric::latency, diagnosis, roster, display));
    text += fmt::format("\nBandwidth in MB/s, from row to column; typically {}\n{}",
                        format_figure(diagnosis.typical.mb_per_s),
                        heat_map(Metric::bandwidth, diagnosis, roster, display));
  }
  return text + '\n' + findings_of(diagnosis, roster) + conclusion_of(diagnosis, roster);
}

}  // namespace convene::traffic
