#include "client/traffic/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "client/traffic/quantities.h"

namespace convene::traffic {
namespace {

// A pair of hosts, the lower number first, and the worse of its directions.
using Worst = std::map<Pair, Links::const_pointer>;

struct Record {
  std::uint32_t peers = 0;
  std::uint32_t troubled = 0;
  Links::const_pointer worst = nullptr;

  double guilt() const { return troubled >= 2 ? static_cast<double>(troubled) / peers : 0; }
};

void keep_worse(Links::const_pointer& worst, Links::const_pointer other) {
  if (worst == nullptr || other->second.verdict > worst->second.verdict) worst = other;
}

Worst worst_directions(const Links& links) {
  Worst worst;
  for (const auto& entry : links) {
    const auto [from, to] = entry.first;
    keep_worse(worst[{std::min(from, to), std::max(from, to)}], &entry);
  }
  return worst;
}

std::map<Follower, Record> records_of(const Worst& pairs) {
  std::map<Follower, Record> records;
  for (const auto& [ends, direction] : pairs) {
    for (Record* record : {&records[ends.from], &records[ends.to]}) {
      ++record->peers;
      record->troubled += direction->second.verdict != Verdict::ok;
      keep_worse(record->worst, direction);
    }
  }
  return records;
}

std::string symptom_of(const Link& link, const Typical& typical, const Thresholds& thresholds) {
  const auto compare = [](double value, std::string_view unit, bool past_limit, double limit,
                          double usual) {
    return fmt::format("{} {} ({} {})", format_figure(value), unit,
                       past_limit ? "limit" : "typically",
                       format_figure(past_limit ? limit : usual));
  };
  if (link.verdict == Verdict::low_bandwidth) {
    const double least = thresholds.min_mb_per_s;
    return compare(link.mb_per_s, "MB/s", link.mb_per_s < least, least, typical.mb_per_s);
  }
  if (link.verdict == Verdict::high_latency) {
    const double most = thresholds.max_latency_us;
    return compare(link.latency_us, "us", most > 0 && link.latency_us > most, most,
                   typical.latency_us);
  }
  return link.error;
}

// Blames the guiltiest hosts first, and judges the rest without them.
template <class Describe>
void blame_hosts(Worst& pairs, std::vector<BadHost>& bad_hosts, const Describe& describe) {
  for (;;) {
    const std::map<Follower, Record> records = records_of(pairs);
    double most = 0;
    for (const auto& [follower, record] : records) most = std::max(most, record.guilt());
    if (most <= 0.5) return;
    for (const auto& [follower, record] : records) {
      if (record.guilt() < most) continue;
      bad_hosts.push_back({follower, fmt::format("trouble with {} of {} peers; {}", record.troubled,
                                                 record.peers, describe(*record.worst))});
    }
    std::erase_if(pairs, [&](const auto& pair) {
      return records.at(pair.first.from).guilt() == most ||
             records.at(pair.first.to).guilt() == most;
    });
  }
}

std::vector<Follower> on_tcp_despite_rdma(const Links& links, const Roster& roster) {
  std::set<Follower> found;
  for (const auto& [ends, link] : links) {
    if (link.transport == "tcp" && !roster.followers[ends.from].rdma_devices.empty()) {
      found.insert(ends.from);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace

Diagnosis diagnose(Links links, const Roster& roster, const Plan& plan) {
  // A link that died with its follower says nothing about the fabric.
  std::erase_if(links, [&](const auto& entry) {
    return entry.second.verdict == Verdict::dead &&
           (roster.is_lost(entry.first.from) || roster.is_lost(entry.first.to));
  });
  Diagnosis found{.links = std::move(links)};
  found.typical = typical_of(found.links, roster.followers.size());
  const auto describe = [&](const Links::value_type& entry) {
    const auto& [ends, link] = entry;
    return fmt::format("{} from {} to {}: {}", name_of(link.verdict), roster.name(ends.from),
                       roster.name(ends.to), symptom_of(link, found.typical, plan.thresholds));
  };

  Worst pairs = worst_directions(found.links);
  blame_hosts(pairs, found.bad_hosts, describe);
  for (const Follower follower : roster.lost()) {
    std::erase_if(found.bad_hosts, [&](const BadHost& bad) { return bad.follower == follower; });
    found.bad_hosts.push_back({follower, "its follower " + roster.followers[follower].loss});
  }
  for (const auto& [ends, direction] : pairs) {
    if (direction->second.verdict == Verdict::ok) continue;
    found.bad_links.push_back({ends, describe(*direction)});
  }
  if (plan.access.transports.empty()) {
    found.fell_back_to_tcp = on_tcp_despite_rdma(found.links, roster);
  }
  found.ok = roster.complete && found.bad_hosts.empty() && found.bad_links.empty();
  return found;
}

}  // namespace convene::traffic
