// A benchmark's results as rows: a table to read, or CSV.
#include <fmt/core.h>

#include "client/display/screen.h"
#include "client/traffic/options.h"
#include "client/traffic/quantities.h"
#include "client/traffic/report/report.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

using Cells = std::vector<std::string>;

struct Row {
  const StepResult& step;
  std::string op;
  const FlowKey* flow;  // null for all of them
  const Figures& figures;
};

// Each step's total, then its operations if it mixes them, then its flows if they were asked for.
std::vector<Row> rows_of(const BenchResults& results, const Plan& plan) {
  const std::string mix = format_mix(plan.sweep.workload.mix);
  std::vector<Row> rows;
  for (const StepResult& step : results.steps) {
    rows.push_back({step, mix, nullptr, step.overall});
    for (const auto& [op, figures] : step.ops) {
      if (step.ops.size() > 1) rows.push_back({step, std::string(name_of(op)), nullptr, figures});
    }
    for (const auto& [flow, figures] : step.flows) {
      if (plan.display.by_flow) rows.push_back({step, mix, &flow, figures});
    }
  }
  return rows;
}

void append_figures(const Figures& figures, std::string_view no_latency, Cells& cells) {
  cells.push_back(format_figure(figures.mb_per_s));
  cells.push_back(format_figure(figures.ops_per_s));
  for (const double latency :
       {figures.min_us, figures.p50_us, figures.p99_us, figures.p999_us, figures.max_us}) {
    cells.push_back(figures.completed == 0 ? std::string(no_latency) : format_figure(latency));
  }
  cells.push_back(std::to_string(figures.failed));
  cells.push_back(std::to_string(figures.unfinished));
}

std::string label_of(const Row& row, const Roster& roster) {
  if (row.flow == nullptr) return &row.figures == &row.step.overall ? row.op : "  " + row.op;
  const auto& [pattern, ends] = *row.flow;
  return fmt::format("  {} {} > {}", name_of(pattern), roster.name(ends.from),
                     roster.name(ends.to));
}

std::string csv_line(Cells cells) {
  for (std::string& cell : cells) {
    if (cell.find_first_of(",\"\r\n") == std::string::npos) continue;
    const auto parts = split(cell, '"');
    cell = '"' + join({parts.begin(), parts.end()}, "\"\"") + '"';
  }
  return join(cells, ",") + '\n';
}

}  // namespace

std::string bench_title(const BenchResults& results, const Roster& roster, const Plan& plan) {
  const Workload& workload = plan.sweep.workload;
  std::vector<std::string> parts;
  for (const Pattern pattern : workload.patterns) parts.emplace_back(name_of(pattern));
  parts = {format_mix(workload.mix), join(parts, " + "),
           fmt::format("{} followers", roster.followers.size())};
  if (const Rate& rate = workload.rate; rate.is_open()) {
    const bool in_ops = rate.ops_per_s > 0;
    parts.push_back(fmt::format("{} {} a flow with {} gaps",
                                format_figure(in_ops ? rate.ops_per_s : rate.bytes_per_s / 1e6),
                                in_ops ? "ops/s" : "MB/s", workload.poisson ? "Poisson" : "fixed"));
  }
  parts.insert(parts.end(), results.paths.begin(), results.paths.end());
  return printable(join(parts, ", "));
}

std::string bench_text(const BenchResults& results, const Roster& roster, const Plan& plan) {
  Table table({"OP", ">SIZE", ">DEPTH", ">MB/s", ">OPS/s", ">MIN", ">P50", ">P99", ">P99.9", ">MAX",
               ">FAILED", ">UNFINISHED"});
  for (const Row& row : rows_of(results, plan)) {
    Cells cells = {label_of(row, roster), format_size(row.step.size),
                   std::to_string(row.step.depth)};
    append_figures(row.figures, "-", cells);
    table.add(std::move(cells));
  }
  const bool cut_short = !results.steps.empty() && !results.steps.back().complete;
  return fmt::format("{}; latency in us\n{}{}", bench_title(results, roster, plan),
                     table.render({.colour = plan.display.colour}),
                     cut_short ? "The last step was cut short.\n" : "");
}

std::string bench_csv(const BenchResults& results, const Roster& roster, const Plan& plan) {
  std::string text =
      "op,size,depth,pattern,from,to,mb_per_s,ops_per_s,min_us,p50_us,p99_us,p999_us,max_us,"
      "failed,unfinished,completed\n";
  for (const Row& row : rows_of(results, plan)) {
    Cells cells = {row.op, std::to_string(row.step.size), std::to_string(row.step.depth)};
    if (row.flow == nullptr) {
      cells.resize(cells.size() + 3);
    } else {
      const auto& [pattern, ends] = *row.flow;
      cells.insert(cells.end(),
                   {std::string(name_of(pattern)), roster.name(ends.from), roster.name(ends.to)});
    }
    append_figures(row.figures, "", cells);
    cells.push_back(std::to_string(row.figures.completed));
    text += csv_line(std::move(cells));
  }
  return text;
}

}  // namespace convene::traffic
