#include "client/traffic/ranks/probe.h"

#include "client/traffic/results.h"
#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::traffic {
namespace {

// Other work on a host can only slow a burst down, so the best of several is the link's own speed.
constexpr int kBursts = 5;
constexpr Millis kLongestProbe = 300;

Figures burst(Station& station, Follower peer, const Workload& workload,
              const std::atomic<bool>& halted) {
  station.drive({{Pattern::pair, {peer}}}, workload, halted);
  const Station::News news = station.take_news();
  if (!news.errors.empty()) throw Error(news.errors.begin()->second);
  return figures_of(news.tallies.front().tally);
}

void measure(Station& station, Follower peer, const std::atomic<bool>& halted, Reading& reading) {
  const Workload calls{.mix = {{Op::rpc}}, .size = 8, .depth = 1, .duration = 15};
  const Figures trips = burst(station, peer, calls, halted);
  reading.latency_us = trips.p50_us;
  reading.fastest_us = trips.min_us;

  const Workload puts{.mix = {{Op::put}}, .size = kProbeSize, .depth = 4, .duration = 15};
  const Millis deadline = monotonic_millis() + kLongestProbe;
  for (int i = 0; i < kBursts && monotonic_millis() < deadline; ++i) {
    reading.mb_per_s = std::max(reading.mb_per_s, burst(station, peer, puts, halted).mb_per_s);
    if (const std::uint64_t wrong = station.count_wrong_bytes(peer); wrong > 0) {
      reading.verdict = Verdict::corrupt;
      reading.error = fmt::format("{} of {} bytes arrived wrong", wrong, kProbeSize);
      return;
    }
  }
}

}  // namespace

Reading probe(Station& station, Follower peer, const std::atomic<bool>& halted) {
  Reading reading;
  try {
    reading = station.connect(peer);
    measure(station, peer, halted, reading);
  } catch (const std::runtime_error& error) {
    reading.verdict = Verdict::dead;
    reading.error = error.what();
  }
  return reading;
}

}  // namespace convene::traffic
