#include <nlohmann/json.hpp>

#include "client/traffic/options.h"
#include "client/traffic/report/report.h"

namespace convene::traffic {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json figure(double value, bool is_known = true) {
  return is_known ? Json(std::round(value * 1e6) / 1e6) : Json();
}

Json document_of(bool ok, const Roster& roster) {
  Json lost = Json::array();
  for (const Follower follower : roster.lost()) {
    const Roster::Entry& entry = roster.followers[follower];
    lost.push_back({{"rank", follower}, {"host", entry.host}, {"reason", entry.loss}});
  }
  return {{"ok", ok}, {"complete", roster.complete}, {"lost", std::move(lost)}};
}

Json ends_of(Pair ends, const Roster& roster) {
  return {{"from", roster.name(ends.from)}, {"to", roster.name(ends.to)}};
}

Json pair_of(Pair ends, const Link& link, const Roster& roster) {
  Json pair = ends_of(ends, roster);
  pair.update({{"ok", link.verdict == Verdict::ok},
               {"latency_us", figure(link.latency_us, link.verdict != Verdict::dead)},
               {"mb_per_s", figure(link.mb_per_s, link.verdict != Verdict::dead)},
               {"verdict", name_of(link.verdict)},
               {"attempts", link.attempts},
               {"transport", link.transport},
               {"device", link.device}});
  if (!link.works()) pair["error"] = link.error;
  return pair;
}

Json with_figures(Json row, const Figures& figures) {
  const bool timed = figures.completed > 0;
  row.update({{"mb_per_s", figure(figures.mb_per_s)},
              {"ops_per_s", figure(figures.ops_per_s)},
              {"latency_us",
               {{"min", figure(figures.min_us, timed)},
                {"p50", figure(figures.p50_us, timed)},
                {"p99", figure(figures.p99_us, timed)},
                {"p999", figure(figures.p999_us, timed)},
                {"max", figure(figures.max_us, timed)}}},
              {"completed", figures.completed},
              {"failed", figures.failed},
              {"unfinished", figures.unfinished},
              {"seconds", figure(figures.seconds)}});
  return row;
}

Json result_of(const StepResult& step, const Roster& roster, const Workload& workload) {
  Json result = with_figures(
      {{"op", format_mix(workload.mix)}, {"size", step.size}, {"depth", step.depth}}, step.overall);
  result.update({{"complete", step.complete}, {"ops", Json::array()}, {"flows", Json::array()}});
  for (const auto& [op, figures] : step.ops) {
    result["ops"].push_back(with_figures({{"op", name_of(op)}}, figures));
  }
  for (const auto& [key, figures] : step.flows) {
    Json flow = ends_of(key.second, roster);
    flow["pattern"] = name_of(key.first);
    result["flows"].push_back(with_figures(std::move(flow), figures));
  }
  return result;
}

}  // namespace

std::string check_json(const Diagnosis& diagnosis, const Roster& roster) {
  Json report = document_of(diagnosis.ok, roster);
  report["warnings"] = check_warnings(diagnosis, roster);
  report["median"] = {{"latency_us", figure(diagnosis.typical.latency_us)},
                      {"mb_per_s", figure(diagnosis.typical.mb_per_s)}};
  for (const char* list : {"suspects", "bad_hosts", "bad_links", "pairs"}) {
    report[list] = Json::array();
  }
  for (const auto& [follower, reason] : diagnosis.bad_hosts) {
    const std::string& host = roster.followers[follower].host;
    report["suspects"].push_back(host);
    report["bad_hosts"].push_back({{"host", host}, {"reason", reason}});
  }
  for (const auto& [ends, reason] : diagnosis.bad_links) {
    report["bad_links"].emplace_back(ends_of(ends, roster))["reason"] = reason;
  }
  for (const auto& [ends, link] : diagnosis.links) {
    report["pairs"].push_back(pair_of(ends, link, roster));
  }
  return text_of(report);
}

std::string bench_json(const BenchResults& results, const Roster& roster, const Plan& plan) {
  const bool ok = roster.complete && roster.lost().empty() && results.problems.empty();
  Json report = document_of(ok, roster);
  report["problems"] = results.problems;
  report["paths"] = results.paths;
  Json& steps = report["results"] = Json::array();
  for (const StepResult& step : results.steps) {
    steps.push_back(result_of(step, roster, plan.sweep.workload));
  }
  return text_of(report);
}

}  // namespace convene::traffic
