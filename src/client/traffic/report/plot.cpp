// A sweep as SVG: throughput beside latency, against size with a line for each depth. A sweep of
// depths alone is drawn against depth.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "client/traffic/quantities.h"
#include "client/traffic/report/report.h"

namespace convene::traffic {
namespace {

constexpr double kWidth = 1040;
constexpr double kHeight = 470;
constexpr double kPanelWidth = 420;
constexpr double kTop = 80;
constexpr double kBottom = 380;
constexpr std::size_t kMostXLabels = 8;
// Okabe and Ito's colours, which the colour-blind can tell apart.
constexpr std::string_view kColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                         "#e69f00", "#56b4e9", "#000000"};

std::string text_at(double x, double y, std::string_view style, std::string_view words) {
  std::string escaped;
  for (const char letter : words) {
    escaped += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, style, escaped);
}

std::string line(double x1, double y1, double x2, double y2, std::string_view stroke) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='{}'/>\n", x1, y1, x2, y2,
                     stroke);
}

struct Axis {
  std::vector<double> ticks;  // the first and the last are its ends
  bool logarithmic = false;

  // From 0 to 1.
  double place(double value) const {
    if (ticks.size() == 1) return 0.5;
    if (!logarithmic) return value / ticks.back();
    return std::log(value / ticks.front()) / std::log(ticks.back() / ticks.front());
  }
};

Axis linear_axis(double most) {
  if (most <= 0) most = 1;
  double step = std::pow(10, std::floor(std::log10(most / 6)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step * 6 < most ? factor : 1;
  Axis axis{{0}};
  while (axis.ticks.back() < most) axis.ticks.push_back(axis.ticks.back() + step);
  return axis;
}

Axis decade_axis(double least, double most) {
  Axis axis{{std::pow(10, std::floor(std::log10(least)))}, true};
  while (axis.ticks.back() <= most) axis.ticks.push_back(axis.ticks.back() * 10);
  return axis;
}

struct Point {
  double x;
  Figures figures;
};

class Plot {
 public:
  Plot(const BenchResults& results, const Sweep& sweep)
      : by_size_(sweep.sizes.size() > 1 || sweep.depths.size() == 1) {
    std::set<double> xs;
    for (const StepResult& step : results.steps) {
      if (step.overall.completed == 0) continue;
      const auto x = static_cast<double>(by_size_ ? step.size : step.depth);
      series_[by_size_ ? step.depth : step.size].push_back({x, step.overall});
      xs.insert(x);
      most_mb_per_s_ = std::max(most_mb_per_s_, step.overall.mb_per_s);
      least_us_ = std::min(least_us_, step.overall.p50_us);
      most_us_ = std::max(most_us_, step.overall.p99_us);
    }
    for (auto& [key, points] : series_) std::ranges::sort(points, {}, &Point::x);
    x_ = {{xs.begin(), xs.end()}, true};
  }

  std::string draw() const {
    if (series_.empty()) return text_at(kWidth / 2, kHeight / 2, "", "No operation completed");
    const Panel throughput{75, linear_axis(most_mb_per_s_)};
    const Panel latency{595, decade_axis(std::max(least_us_, 0.001), most_us_)};
    std::string svg = frame(throughput, "Throughput (MB/s)") +
                      frame(latency, "Latency (µs): p50 solid, p99 dashed");
    std::size_t index = 0;
    for (const auto& [key, points] : series_) {
      svg +=
          fmt::format("<g stroke-width='2' color='{}'>\n", kColours[index % std::size(kColours)]);
      svg += curve(throughput, points, &Figures::mb_per_s) +
             curve(latency, points, &Figures::p50_us) + curve(latency, points, &Figures::p99_us);
      svg += legend_entry(index++, key) + "</g>\n";
    }
    return svg;
  }

 private:
  struct Panel {
    double left;
    Axis y;
  };

  double x_of(const Panel& panel, double value) const {
    constexpr double kInset = 12;
    return panel.left + kInset + x_.place(value) * (kPanelWidth - 2 * kInset);
  }
  static double y_of(const Panel& panel, double value) {
    return kBottom - std::max(panel.y.place(value), 0.0) * (kBottom - kTop);
  }

  std::string frame(const Panel& panel, std::string_view title) const {
    const double middle = panel.left + kPanelWidth / 2;
    std::string svg = text_at(middle, kTop - 16, "font-weight='bold'", title) +
                      text_at(middle, kBottom + 42, "", by_size_ ? "Size in bytes" : "Depth");
    for (const double tick : panel.y.ticks) {
      const double y = y_of(panel, tick);
      svg += line(panel.left, y, panel.left + kPanelWidth, y, y == kBottom ? "#555" : "#ddd");
      svg += text_at(panel.left - 8, y + 4, "text-anchor='end'", fmt::format("{:.9g}", tick));
    }
    double free_from = 0;
    for (const double tick : x_.ticks) {
      const double x = x_of(panel, tick);
      svg += line(x, kBottom, x, kBottom + 5, "#555");
      if (x < free_from) continue;
      free_from = x + kPanelWidth / kMostXLabels;
      const auto value = static_cast<std::uint64_t>(tick);
      svg += text_at(x, kBottom + 20, "", by_size_ ? format_size(value) : std::to_string(value));
    }
    return svg;
  }

  std::string curve(const Panel& panel, const std::vector<Point>& points,
                    double Figures::*figure) const {
    const bool dashed = figure == &Figures::p99_us;
    std::string corners;
    std::string dots;
    for (const Point& point : points) {
      const double x = x_of(panel, point.x);
      const double y = y_of(panel, point.figures.*figure);
      corners += fmt::format("{:.1f},{:.1f} ", x, y);
      dots += fmt::format(
          "<circle cx='{:.1f}' cy='{:.1f}' r='2.5' stroke='currentColor' fill='{}'>"
          "<title>{}</title></circle>\n",
          x, y, dashed ? "white" : "currentColor", format_figure(point.figures.*figure));
    }
    return fmt::format("<polyline points='{}' fill='none' stroke='currentColor'{}/>\n{}", corners,
                       dashed ? " stroke-dasharray='5 4' stroke-width='1.2'" : "", dots);
  }

  std::string legend_entry(std::size_t index, std::uint64_t key) const {
    const auto count = static_cast<double>(series_.size());
    const double room = std::min(130.0, (kWidth - 20) / count);
    const double x = kWidth / 2 + (static_cast<double>(index) - count / 2) * room;
    const std::string label = by_size_ ? fmt::format("depth {}", key) : "size " + format_size(key);
    return line(x, kHeight - 22, x + 14, kHeight - 22, "currentColor") +
           text_at(x + 18, kHeight - 18, "text-anchor='start'", label);
  }

  bool by_size_;
  std::map<std::uint64_t, std::vector<Point>> series_;
  Axis x_;
  double most_mb_per_s_ = 0;
  double least_us_ = HUGE_VAL;
  double most_us_ = 0;
};

}  // namespace

std::string bench_svg(const BenchResults& results, const Roster& roster, const Plan& plan) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12' text-anchor='middle' fill='#222'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{2}{3}</svg>\n",
      kWidth, kHeight,
      text_at(kWidth / 2, 28, "font-size='16'", bench_title(results, roster, plan)),
      Plot(results, plan.sweep).draw());
}

}  // namespace convene::traffic
