#include "client/traffic/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace convene::traffic {
namespace {

// Latency differs from pair to pair by design, with the number of switches between them.
constexpr double kLatencyLeeway = 2;
// A link is called slow only if it is slow every time. Half as many times will do for one that
// misses a fixed limit, or is an outlier by a wide margin.
constexpr std::uint32_t kAttempts = 12;
constexpr double kWideMargin = 4;

template <class Better>
double median_of_best(std::vector<double> values, std::size_t set_aside, Better better) {
  if (values.empty()) return 0;
  std::ranges::sort(values, better);
  return values[(values.size() - std::min(set_aside, values.size() - 1)) / 2];
}

void keep_best(Link& link, const Reading& reading) {
  const bool is_first = link.attempts++ == 0;
  if (is_first || link.verdict == Verdict::dead || reading.verdict == Verdict::corrupt) {
    static_cast<Reading&>(link) = reading;
  } else if (reading.works()) {
    link.latency_us = std::min(link.latency_us, reading.latency_us);
    link.fastest_us = std::min(link.fastest_us, reading.fastest_us);
    link.mb_per_s = std::max(link.mb_per_s, reading.mb_per_s);
  }
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"ok", "high latency", "low bandwidth", "dead", "corrupt"};
  return kNames[static_cast<int>(verdict)];
}

Typical typical_of(const Links& links, std::size_t hosts) {
  std::vector<double> latencies;
  std::vector<double> bandwidths;
  for (const auto& [pair, link] : links) {
    if (!link.works()) continue;
    latencies.push_back(link.latency_us);
    bandwidths.push_back(link.mb_per_s);
  }
  const std::size_t of_one_host = 2 * (hosts - 1);
  return {median_of_best(std::move(latencies), of_one_host, std::less()),
          median_of_best(std::move(bandwidths), of_one_host, std::greater())};
}

Survey::Survey(std::vector<Follower> members, Thresholds thresholds, Measure measure)
    : members_(std::move(members)), thresholds_(thresholds), measure_(std::move(measure)) {}

void Survey::run() {
  measure_all();
  yardstick_ = typical_of(links_, members_.size());
  for (std::uint32_t attempt = 2; attempt <= kAttempts; ++attempt) {
    const std::vector<Pair> pairs = doubtful();
    if (pairs.empty()) break;
    const std::string stage =
        fmt::format("measuring {} of the links again, attempt {}", pairs.size(), attempt);
    for (const Round& round : pack_into_rounds(pairs)) measure(round, stage);
    measure_control();
  }
  for (auto& [pair, link] : links_) link.verdict = judge(link);
}

// The way back comes long after the way there, so that one passing stall cannot kill both.
void Survey::measure_all() {
  std::vector<Round> rounds = round_robin(members_);
  for (const std::string_view way : {"there", "back"}) {
    for (std::size_t i = 0; i < rounds.size(); ++i) {
      measure(rounds[i], fmt::format("round {} of {}, the way {}", i + 1, rounds.size(), way));
      for (Pair& pair : rounds[i]) std::swap(pair.from, pair.to);
    }
  }
}

void Survey::measure(const Round& round, std::string_view stage) {
  const std::vector<Reading> readings = measure_(round, stage);
  for (std::size_t i = 0; i < round.size(); ++i) keep_best(links_[round[i]], readings[i]);
}

// On busy hosts any link is slow now and then. So a typical link is measured beside the doubtful
// ones, and they are held only to the worst that it does.
void Survey::measure_control() {
  const Typical typical = typical_of(links_, members_.size());
  const auto distance = [&](const Links::value_type& entry) {
    const Link& link = entry.second;
    if (judge(link) != Verdict::ok) return HUGE_VAL;
    return std::abs(std::log(link.mb_per_s / typical.mb_per_s)) +
           std::abs(std::log(link.latency_us / typical.latency_us));
  };
  const auto control = std::ranges::min_element(links_, {}, distance);
  if (judge(control->second) != Verdict::ok) return;
  const Reading reading = measure_({control->first}, "measuring a typical link again").front();
  if (reading.verdict == Verdict::corrupt) keep_best(control->second, reading);
  if (!reading.works()) return;
  yardstick_.latency_us = std::max(yardstick_.latency_us, reading.latency_us);
  yardstick_.mb_per_s = std::min(yardstick_.mb_per_s, reading.mb_per_s);
}

std::vector<Pair> Survey::doubtful() const {
  std::vector<Pair> pairs;
  for (const auto& [pair, link] : links_) {
    const bool died_once = link.verdict == Verdict::dead && link.attempts == 1 &&
                           links_.at({pair.to, pair.from}).works();
    const bool seems_slow = link.works() && judge(link) != Verdict::ok;
    const bool is_proven =
        link.attempts >= kAttempts / 2 && judge(link, kWideMargin) != Verdict::ok;
    if (died_once || (seems_slow && !is_proven)) pairs.push_back(pair);
  }
  return pairs;
}

Verdict Survey::judge(const Link& link, double leniency) const {
  if (!link.works()) return link.verdict;
  const auto& [factor, min_mb_per_s, max_latency_us] = thresholds_;
  if (link.mb_per_s < min_mb_per_s) return Verdict::low_bandwidth;
  if (max_latency_us > 0 && link.latency_us > max_latency_us) return Verdict::high_latency;
  if (factor == 0) return Verdict::ok;
  const double margin = factor * leniency;
  if (link.mb_per_s * margin < yardstick_.mb_per_s) return Verdict::low_bandwidth;
  const bool lags = link.fastest_us > yardstick_.latency_us * margin * kLatencyLeeway;
  return lags ? Verdict::high_latency : Verdict::ok;
}

}  // namespace convene::traffic
