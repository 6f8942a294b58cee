#include <cmath>
#include <map>

#include "client/traffic/load.h"
#include "client/traffic/report/report.h"
#include "unit.h"

using namespace convene::traffic;

namespace {

constexpr Nanos kMilli = kNanosPerMilli;
const std::vector<Flow> kOneFlow = {{Pattern::pair, {1}}};

// Runs a load on a made-up clock. `finish` says when an operation that starts now will end.
StepResult simulate(const std::vector<Flow>& flows, const Workload& workload,
                    const std::function<Nanos(Nanos now)>& finish) {
  Load load(0, flows, workload);
  StepTotals totals;
  std::multimap<Nanos, Load::Operation> flying;
  for (Nanos now = 0;;) {
    while (const auto operation = load.next(now)) flying.emplace(finish(now), *operation);
    for (const FlowTally& row : load.take_tallies()) totals.add(row);
    if (load.finished()) return totals.result(workload, true);
    now = std::min(load.next_due(), flying.empty() ? kNever : flying.begin()->first);
    for (; !flying.empty() && flying.begin()->first <= now; flying.erase(flying.begin())) {
      load.complete(flying.begin()->second, now);
    }
  }
}

Nanos in_a_milli(Nanos now) {
  return now + kMilli;
}

}  // namespace

TEST(percentiles_of_small_values_are_exact) {
  Histogram histogram;
  for (Nanos value = 1; value <= 250; ++value) {
    for (int copy = 0; copy < 4; ++copy) histogram.record(value);
  }
  histogram.record(-5);
  ck_assert_int_eq(histogram.min(), 0);
  ck_assert_int_eq(histogram.percentile(50), 125);
  ck_assert_int_eq(histogram.percentile(99), 248);
  ck_assert_int_eq(histogram.percentile(100), 250);
  ck_assert_int_eq(Histogram().percentile(50), 0);
}

TEST(one_slow_sample_in_a_thousand_is_past_p999) {
  Histogram histogram;
  for (int i = 0; i < 999; ++i) histogram.record(100);
  histogram.record(INT64_MAX);
  ck_assert_int_eq(histogram.percentile(99.9), 100);
  histogram.record(INT64_MAX);
  ck_assert_int_gt(histogram.percentile(99.9), INT64_MAX / 2);
}

TEST(percentiles_merged_across_ranks_match_the_exact_ones) {
  std::mt19937_64 random(7);
  for (const double spread : {0.01, 0.5, 3.0}) {
    std::vector<Nanos> exact;
    Histogram merged;
    for (int rank = 0; rank < 8; ++rank) {
      std::lognormal_distribution<double> latency(8 + rank * 5 % 8, spread);
      Histogram own;
      for (int i = 0; i < 2500; ++i) own.record(exact.emplace_back(latency(random)));
      merged.merge(convene::wire::decode<Histogram>(convene::Bytes(convene::wire::encode(own))));
    }
    std::ranges::sort(exact);
    ck_assert_int_eq(merged.min(), exact.front());
    ck_assert_int_eq(merged.max(), exact.back());
    for (std::size_t permille = 1; permille <= 1000; ++permille) {
      const Nanos wanted = exact[exact.size() * permille / 1000 - 1];
      ck_assert_int_le(std::abs(merged.percentile(permille / 10.0) - wanted), wanted / 250);
    }
  }
}

TEST(a_closed_loop_keeps_its_depth_in_flight) {
  const Figures figures =
      simulate(kOneFlow, {.size = 1000, .depth = 4, .duration = 100}, in_a_milli).overall;
  ck_assert_uint_eq(figures.completed, 400);
  ck_assert_double_eq_tol(figures.ops_per_s, 4000, 1e-6);
  ck_assert_double_eq_tol(figures.mb_per_s, 4, 1e-9);
  ck_assert_double_eq(figures.p99_us, 1000);
}

TEST(a_count_is_for_each_flow_and_pingpong_has_one_in_flight) {
  const std::vector<Flow> flows = {{Pattern::pingpong, {1}}, {Pattern::alltoall, {1, 2}}};
  const StepResult step = simulate(flows, {.size = 8, .depth = 10, .count = 50}, in_a_milli);
  ck_assert_uint_eq(step.overall.completed, 100);
  ck_assert_double_eq_tol(step.flows.at({Pattern::pingpong, {0, 1}}).seconds, 0.05, 1e-9);
  ck_assert_double_eq_tol(step.flows.at({Pattern::alltoall, {0, 2}}).seconds, 0.005, 1e-9);
  ck_assert_uint_eq(step.flows.at({Pattern::alltoall, {0, 2}}).completed, 25);
}

// A stall of 100 ms in 1 s delays a tenth of the schedule, though only one operation is in it.
TEST(an_open_loop_times_operations_from_their_scheduled_moment) {
  const Workload workload{.size = 8, .depth = 1, .rate = {1000}, .duration = 1000};
  const Figures figures = simulate(kOneFlow, workload, [](Nanos now) {
                            return now + (now == 500 * kMilli ? 100 * kMilli : 1000);
                          }).overall;
  ck_assert_uint_eq(figures.completed, 1000);
  ck_assert_double_eq_tol(figures.ops_per_s, 1000, 1e-6);
  ck_assert_double_eq_tol(figures.p50_us, 1, 0.01);
  ck_assert_double_eq_tol(figures.p99_us, 90000, 400);
}

TEST(what_an_overloaded_open_loop_never_started_is_unfinished) {
  const Workload workload{.size = 100, .depth = 1, .rate = {.bytes_per_s = 1e6}, .duration = 1000};
  const Figures figures = simulate(kOneFlow, workload, in_a_milli).overall;
  ck_assert_uint_eq(figures.completed, 1500);
  ck_assert_uint_eq(figures.unfinished, 8500);
}

TEST(unfinished_operations_are_shared_among_targets_and_kinds) {
  const Workload workload{.mix = {{Op::put, 3}, {Op::get, 1}}, .rate = {1000}, .duration = 1000};
  Load load(0, {{Pattern::alltoall, {1, 2}}}, workload);
  load.stop(803 * kMilli);
  std::string counts;
  for (const FlowTally& row : load.take_tallies()) {
    counts += std::to_string(row.tally.unfinished) + " ";
  }
  ASSERT_TEXT(counts, "300 100 300 103 ");
}

TEST(poisson_gaps_are_exponential_with_the_offered_mean) {
  std::vector<Nanos> starts;
  simulate(kOneFlow, {.size = 8, .depth = 256, .rate = {1000}, .poisson = true, .count = 10000},
           [&](Nanos now) { return starts.emplace_back(now) + 1; });
  int long_gaps = 0;
  for (std::size_t i = 1; i < starts.size(); ++i) long_gaps += starts[i] - starts[i - 1] > kMilli;
  ck_assert_double_eq_tol(starts.back() / 1e9, 10, 0.4);
  ck_assert_double_eq_tol(long_gaps / 1e4, std::exp(-1), 0.02);
}

TEST(a_mix_follows_its_weights_and_random_targets_are_even) {
  const Workload workload{.mix = {{Op::put, 3}, {Op::fetch_add, 1}}, .size = 1000, .count = 8000};
  const StepResult step = simulate({{Pattern::random, {1, 2}}}, workload, in_a_milli);
  const Figures& atomics = step.ops.at(Op::fetch_add);
  ck_assert_double_eq_tol(atomics.completed, 2000, 150);
  ck_assert_double_eq_tol(atomics.mb_per_s, atomics.ops_per_s * 8 / 1e6, 1e-9);
  ck_assert_double_eq_tol(step.flows.at({Pattern::random, {0, 1}}).completed, 4000, 200);
}

TEST(a_failed_target_is_dropped_and_the_others_go_on) {
  Load load(0, {{Pattern::alltoall, {1, 2}}}, {.size = 8, .depth = 1, .count = 10});
  while (const auto operation = load.next(0)) {
    operation->target == 1 ? load.record_failure(*operation) : load.complete(*operation, 5);
  }
  const std::vector<FlowTally> rows = load.take_tallies();
  ck_assert_uint_eq(rows.at(0).tally.failed, 1);
  ck_assert_uint_eq(rows.at(1).tally.latency.count(), 9);
  ck_assert(load.finished());
}

TEST(a_flow_with_many_targets_is_counted_as_one) {
  Flow flow{Pattern::alltoall};
  for (Follower target = 1; target <= 100; ++target) flow.targets.push_back(target);
  const StepResult step = simulate({flow}, {.size = 8, .count = 300}, in_a_milli);
  ck_assert_uint_eq(step.flows.size(), 1);
  ck_assert_uint_eq(step.flows.at({Pattern::alltoall, {0, kAnyFollower}}).completed, 300);
}

TEST(reports_keep_text_as_text) {
  Plan plan{.display = {.by_flow = true}};
  plan.sweep = {{.mix = {{Op::put}, {Op::get}}, .size = 1000, .depth = 4, .count = 8}, {1000}, {4}};
  const BenchResults results{.paths = {"<tcp> & \033"},
                             .steps = {simulate(kOneFlow, plan.sweep.workload, in_a_milli)}};
  const Roster roster{{{"a\"b"}, {"c"}}};
  const std::string csv = bench_csv(results, roster, plan);
  ASSERT_TEXT(
      csv.substr(csv.rfind("\"put:1")),
      "\"put:1,get:1\",1000,4,pair,\"a\"\"b\",c,4.00,4000,1000,1000,1000,1000,1000,0,0,8\n");
  ck_assert(bench_svg(results, roster, plan).find("&lt;tcp> &amp; \\x1b") != std::string::npos);
}
