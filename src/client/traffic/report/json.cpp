#include "client/display/json.h"

#include <cmath>

#include "client/traffic/options.h"
#include "client/traffic/report/report.h"

namespace convene::traffic {
namespace {

Json figure(double value, bool is_known = true) {
  return is_known ? Json(std::round(value * 1e6) / 1e6) : Json();
}

Json document_of(bool ok, const Roster& roster) {
  const auto loss_of = [&](Follower follower) {
    const Roster::Entry& entry = roster.followers[follower];
    return Json::object({{"rank", follower}, {"host", entry.host}, {"reason", entry.loss}});
  };
  return Json::object(
      {{"ok", ok}, {"complete", roster.complete}, {"lost", Json::array(roster.lost(), loss_of)}});
}

Json ends_of(Pair ends, const Roster& roster) {
  return Json::object({{"from", roster.name(ends.from)}, {"to", roster.name(ends.to)}});
}

Json pair_of(Pair ends, const Link& link, const Roster& roster) {
  const bool measured = link.verdict != Verdict::dead;
  Json pair = ends_of(ends, roster);
  pair.set("ok", link.verdict == Verdict::ok).set("verdict", name_of(link.verdict));
  pair.set("latency_us", figure(link.latency_us, measured));
  pair.set("mb_per_s", figure(link.mb_per_s, measured));
  pair.set("attempts", link.attempts).set("transport", link.transport).set("device", link.device);
  if (!link.works()) pair.set("error", link.error);
  return pair;
}

Json with_figures(Json row, const Figures& figures) {
  const bool timed = figures.completed > 0;
  row.set("mb_per_s", figure(figures.mb_per_s)).set("ops_per_s", figure(figures.ops_per_s));
  row.set("latency_us", Json::object({{"min", figure(figures.min_us, timed)},
                                      {"p50", figure(figures.p50_us, timed)},
                                      {"p99", figure(figures.p99_us, timed)},
                                      {"p999", figure(figures.p999_us, timed)},
                                      {"max", figure(figures.max_us, timed)}}));
  row.set("completed", figures.completed).set("failed", figures.failed);
  row.set("unfinished", figures.unfinished).set("seconds", figure(figures.seconds));
  return row;
}

Json result_of(const StepResult& step, const Roster& roster, const Workload& workload) {
  const auto op_of = [](const auto& entry) {
    return with_figures(Json::object({{"op", name_of(entry.first)}}), entry.second);
  };
  const auto flow_of = [&](const auto& entry) {
    const auto& [pattern, ends] = entry.first;
    return with_figures(ends_of(ends, roster).set("pattern", name_of(pattern)), entry.second);
  };
  Json result = with_figures(Json::object({{"op", format_mix(workload.mix)},
                                           {"size", step.size},
                                           {"depth", step.depth},
                                           {"complete", step.complete}}),
                             step.overall);
  result.set("ops", Json::array(step.ops, op_of)).set("flows", Json::array(step.flows, flow_of));
  return result;
}

}  // namespace

std::string check_json(const Diagnosis& diagnosis, const Roster& roster) {
  const auto host_of = [&](const BadHost& bad) { return roster.followers[bad.follower].host; };
  const auto bad_host = [&](const BadHost& bad) {
    return Json::object({{"host", host_of(bad)}, {"reason", bad.reason}});
  };
  const auto bad_link = [&](const BadLink& bad) -> Json {
    return ends_of(bad.ends, roster).set("reason", bad.reason);
  };
  const auto pair = [&](const auto& entry) { return pair_of(entry.first, entry.second, roster); };
  return document_of(diagnosis.ok, roster)
      .set("suspects", Json::array(diagnosis.bad_hosts, host_of))
      .set("bad_hosts", Json::array(diagnosis.bad_hosts, bad_host))
      .set("bad_links", Json::array(diagnosis.bad_links, bad_link))
      .set("warnings", Json::array(check_warnings(diagnosis, roster)))
      .set("typical", Json::object({{"latency_us", figure(diagnosis.typical.latency_us)},
                                    {"mb_per_s", figure(diagnosis.typical.mb_per_s)}}))
      .set("pairs", Json::array(diagnosis.links, pair))
      .dump();
}

std::string bench_json(const BenchResults& results, const Roster& roster, const Plan& plan) {
  const bool ok = roster.complete && roster.lost().empty() && results.problems.empty();
  const auto result = [&](const StepResult& step) {
    return result_of(step, roster, plan.sweep.workload);
  };
  return document_of(ok, roster)
      .set("problems", Json::array(results.problems))
      .set("paths", Json::array(results.paths))
      .set("results", Json::array(results.steps, result))
      .dump();
}

}  // namespace convene::traffic
