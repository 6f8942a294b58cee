// The measuring half of a check: every link once, then the doubtful ones again.
#pragma once

#include <functional>
#include <map>

#include "client/traffic/patterns.h"

namespace convene::traffic {

// From the best to the worst.
enum class Verdict : std::uint8_t { ok, high_latency, low_bandwidth, dead, corrupt };
std::string_view name_of(Verdict verdict);

// One measurement of one direction of a pair.
struct Reading {
  Verdict verdict = Verdict::ok;  // a follower says only ok, dead or corrupt
  std::string error;
  std::string transport;
  std::string device;
  double latency_us = 0;  // the median round trip
  double fastest_us = 0;  // and the shortest
  double mb_per_s = 0;

  bool works() const { return verdict < Verdict::dead; }
  std::string path() const { return transport + " on " + device; }
  void fields(wire::Fields& f) {
    f("verdict", verdict)("error", error)("transport", transport)("device", device);
    f("latency_us", latency_us)("fastest_us", fastest_us)("mb_per_s", mb_per_s);
  }
};

struct Link : Reading {
  std::uint32_t attempts = 0;  // the figures are the best of them
};

using Links = std::map<Pair, Link>;

struct Typical {
  double latency_us = 0;
  double mb_per_s = 0;
};

// The medians of the working links, less as many of the worst as one host has. Without that, a bad
// host would be the median of a small cluster.
Typical typical_of(const Links& links, std::size_t hosts);

class Survey {
 public:
  // Measures the pairs of a round at once, and gives their readings in order. It may throw.
  using Measure = std::function<std::vector<Reading>(const Round& round, std::string_view stage)>;

  Survey(std::vector<Follower> members, Thresholds thresholds, Measure measure);

  void run();
  // What is known so far, whether or not `run` came to its end.
  const Links& links() const { return links_; }

 private:
  void measure_all();
  void measure(const Round& round, std::string_view stage);
  void measure_control();
  std::vector<Pair> doubtful() const;
  Verdict judge(const Link& link, double leniency = 1) const;

  std::vector<Follower> members_;
  Thresholds thresholds_;
  Measure measure_;
  Links links_;
  Typical yardstick_;
};

}  // namespace convene::traffic
