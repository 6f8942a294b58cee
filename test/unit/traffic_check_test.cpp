#include <random>

#include "client/traffic/report/report.h"
#include "common/base/text.h"
#include "unit.h"

using namespace convene::traffic;

namespace {

const Reading kHealthy{
    .transport = "tcp", .device = "eth0", .latency_us = 20, .fastest_us = 15, .mb_per_s = 1000};
const Reading kDead{.verdict = Verdict::dead, .error = "silence"};

Reading with_speed(double mb_per_s) {
  Reading reading = kHealthy;
  reading.mb_per_s = mb_per_s;
  return reading;
}

bool touches(Pair pair, Follower host) {
  return pair.from == host || pair.to == host;
}

// A check of a made-up cluster, whose links give what `read` says.
struct Cluster {
  Cluster(std::uint32_t hosts, const std::function<Reading(Pair)>& read, Thresholds limits = {}) {
    for (Follower host = 0; host < hosts; ++host) {
      roster.followers.push_back({"n" + std::to_string(host)});
    }
    Survey survey(roster.present(), limits, [&](const Round& round, std::string_view) {
      ++rounds;
      std::vector<Reading> readings;
      for (const Pair& pair : round) readings.push_back(read(pair));
      return readings;
    });
    survey.run();
    links = survey.links();
    plan.thresholds = limits;
  }

  Diagnosis diagnosis() const { return diagnose(links, roster, plan); }
  // "n2 n0-n1": the bad hosts, then the bad links.
  std::string blame() const {
    std::vector<std::string> words;
    const Diagnosis found = diagnosis();
    for (const BadHost& host : found.bad_hosts) words.push_back(roster.name(host.follower));
    for (const auto& [ends, reason] : found.bad_links) {
      words.push_back(roster.name(ends.from) + "-" + roster.name(ends.to));
    }
    ck_assert(found.ok == words.empty());
    return convene::join(words, " ");
  }

  Roster roster;
  Plan plan;
  Links links;
  std::size_t rounds = 0;
};

}  // namespace

TEST(a_healthy_cluster_is_measured_once_in_each_direction) {
  const Cluster cluster(8, [](Pair) { return kHealthy; });
  ASSERT_TEXT(cluster.blame(), "");
  ck_assert_uint_eq(cluster.links.size(), 56);
  ck_assert_uint_eq(cluster.rounds, 14);
}

TEST(a_bad_link_is_told_from_a_bad_host_at_any_size) {
  for (const std::uint32_t hosts : {3, 4, 5, 16}) {
    for (const Reading& bad : {kDead, with_speed(500)}) {
      const auto one_link = [&](Pair pair) { return touches(pair, 1) && touches(pair, 2); };
      ASSERT_TEXT(Cluster(hosts, [&](Pair p) { return one_link(p) ? bad : kHealthy; }).blame(),
                  "n1-n2");
      ASSERT_TEXT(Cluster(hosts, [&](Pair p) { return touches(p, 2) ? bad : kHealthy; }).blame(),
                  "n2");
      ASSERT_TEXT(Cluster(hosts, [&](Pair p) { return p.from == 0 ? bad : kHealthy; }).blame(),
                  "n0");
    }
  }
}

TEST(several_faults_are_named_apart) {
  const Cluster cluster(8, [](Pair pair) {
    if (touches(pair, 6)) return kDead;
    return touches(pair, 3) || pair == Pair{1, 0} ? with_speed(100) : kHealthy;
  });
  ASSERT_TEXT(cluster.blame(), "n3 n6 n0-n1");
  ASSERT_TEXT(cluster.diagnosis().bad_links[0].reason,
              "low bandwidth from n1 to n0: 100 MB/s (typically 1000)");
  ASSERT_TEXT(Cluster(3, [](Pair) { return kDead; }).blame(), "n0 n1 n2");
}

TEST(a_link_whose_fastest_trip_is_slow_has_high_latency) {
  const Cluster cluster(4, [](Pair pair) {
    Reading reading = kHealthy;
    if (pair.from == 0) reading.latency_us = 500;
    if (pair == Pair{0, 3}) reading.fastest_us = 400;
    return reading;
  });
  ASSERT_TEXT(cluster.blame(), "n0-n3");
  ck_assert(cluster.links.at({0, 3}).verdict == Verdict::high_latency);
}

TEST(noise_alone_raises_no_alarm) {
  std::mt19937 random(3);
  for (int run = 0; run < 2000; ++run) {
    const auto noisy = [&](Pair) { return with_speed(1000 >> random() % 4); };
    ASSERT_TEXT(Cluster(2 + run % 4, noisy).blame(), "");
  }
}

TEST(hosts_that_become_busy_during_the_check_are_not_accused) {
  int readings = 0;
  ASSERT_TEXT(Cluster(5, [&](Pair) { return with_speed(++readings < 15 ? 1000 : 100); }).blame(),
              "");
}

TEST(a_passing_stall_is_forgiven_but_corruption_is_not) {
  for (const Verdict once : {Verdict::dead, Verdict::corrupt}) {
    int readings = 0;
    const Cluster cluster(3, [&](Pair pair) {
      return pair == Pair{0, 1} && readings++ == 0 ? Reading{once} : kHealthy;
    });
    ASSERT_TEXT(cluster.blame(), once == Verdict::dead ? "" : "n0-n1");
  }
}

TEST(thresholds_fail_links_that_are_all_alike) {
  const auto healthy = [](Pair) { return kHealthy; };
  ASSERT_TEXT(Cluster(2, healthy, {.min_mb_per_s = 1000, .max_latency_us = 20}).blame(), "");
  ASSERT_TEXT(Cluster(2, healthy, {.min_mb_per_s = 1001}).blame(), "n0-n1");
  ASSERT_TEXT(Cluster(2, healthy, {.max_latency_us = 19}).diagnosis().bad_links.at(0).reason,
              "high latency from n0 to n1: 20.0 us (limit 19.0)");
  const auto uneven = [](Pair pair) { return with_speed(pair.from == 0 ? 1 : 1000); };
  ASSERT_TEXT(Cluster(3, uneven, {.outlier_factor = 0}).blame(), "");
}

TEST(a_lost_follower_takes_the_blame_for_its_dead_links) {
  Cluster cluster(3, [](Pair pair) { return pair == Pair{0, 2} ? kDead : kHealthy; });
  cluster.roster.followers[2].loss = "died";
  ASSERT_TEXT(cluster.blame(), "n2");
}

TEST(tcp_on_a_host_with_rdma_is_warned_of_unless_it_was_asked_for) {
  Cluster cluster(3, [](Pair) { return kHealthy; });
  ck_assert(check_warnings(cluster.diagnosis(), cluster.roster).empty());
  cluster.roster.followers[1].rdma_devices = {"mlx5_0"};
  ck_assert(check_warnings(cluster.diagnosis(), cluster.roster)
                .at(0)
                .starts_with("fell back to TCP despite an RDMA device on n1 (mlx5_0);"));
  cluster.plan.access.transports = "tcp";
  ck_assert(check_warnings(cluster.diagnosis(), cluster.roster).empty());
}

TEST(a_small_matrix_shows_figures) {
  const Cluster cluster(3, [](Pair pair) {
    return pair == Pair{0, 1} ? kDead : with_speed(pair == Pair{2, 0} ? 12.5 : 1000);
  });
  ASSERT_TEXT(heat_map(Metric::bandwidth, cluster.diagnosis(), cluster.roster, {}),
              "        n0      n1      n2 \n"
              "n0       -    dead    1000 \n"
              "n1    1000       -    1000 \n"
              "n2    12.5!   1000       - \n");
}

TEST(a_large_matrix_is_folded_to_fit_and_hides_no_fault) {
  const Cluster cluster(120, [](Pair pair) { return pair == Pair{61, 7} ? kDead : kHealthy; });
  const std::string map =
      heat_map(Metric::latency, cluster.diagnosis(), cluster.roster, {.columns = 80});
  const auto lines = convene::split(map, '\n');
  for (const std::string_view line : lines) ck_assert_uint_le(line.size(), 80);
  ck_assert(lines.at(16).starts_with(" 60 n60  . X . "));
  ck_assert(map.ends_with("two runs of 4 hosts.\n"));
}
