// fabric_speed put|call SIZE COUNT manual|threads: rank 0 works on rank 1, and prints puts per
// second or the median round trip of a call in microseconds. test/bench/fabric.py runs it.
#include <algorithm>
#include <atomic>
#include <convene/fabric.hpp>
#include <cstdio>

namespace {

using Clock = std::chrono::steady_clock;
constexpr uint32_t kEcho = 1, kStop = 2;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Every put is waited for, so each has reached its target when the clock stops.
double puts_per_second(convene::Fabric& fabric, const std::string& data, size_t count) {
  std::vector<convene::Completion> window(data.size() > 4096 ? 32 : 1024);
  const auto start = Clock::now();
  for (size_t i = 0; i < count + window.size(); ++i) {
    convene::Completion& slot = window[i % window.size()];
    if (i >= window.size() && i - window.size() < count) slot.wait();
    if (i < count) slot = fabric.put(1, "target", 0, data);
  }
  return static_cast<double>(count) / seconds_since(start);
}

double median_round_trip(convene::Fabric& fabric, const std::string& data, size_t count) {
  std::vector<double> times(count);
  for (double& time : times) {
    const auto start = Clock::now();
    if (fabric.call(1, kEcho, data) != data) throw std::runtime_error("the echo is wrong");
    time = seconds_since(start) * 1e6;
  }
  std::sort(times.begin(), times.end());
  return times[count / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::runtime_error("usage: fabric_speed put|call SIZE COUNT manual|threads");
  const bool is_put = argv[1] == std::string("put"), manual = argv[4] == std::string("manual");
  const std::string data(std::stoul(argv[2]), 'x');
  const size_t count = std::stoul(argv[3]);

  convene::Client job;
  convene::FabricOptions options;
  if (manual) {  // polling, as ucx_perftest does
    options.flags = CONVENE_FABRIC_MANUAL;
    options.spin_us = 1'000'000;
  }
  convene::Fabric fabric(job, options);
  const char* target = fabric.allocate("target", data.size());
  fabric.handle(kEcho, [](convene::Call& call) { call.reply(call.request()); }, {manual});
  fabric.handle(kStop, [&](convene::Call&) { fabric.shutdown(std::chrono::seconds(0)); });
  job.fence();

  if (job.rank() == 1) {
    fabric.wait();
    if (is_put && data.compare(0, data.size(), target, data.size()) != 0) {
      throw std::runtime_error("the target does not hold what was put");
    }
    return 0;
  }
  const auto measure = is_put ? puts_per_second : median_round_trip;
  measure(fabric, data, count / 10 + 1);
  std::printf("%f\n", measure(fabric, data, count));
  fabric.call(1, kStop);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fabric_speed: %s\n", error.what());
  return 1;
}
