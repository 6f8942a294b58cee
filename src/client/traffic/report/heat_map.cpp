#include <fmt/core.h>

#include <algorithm>

#include "client/traffic/quantities.h"
#include "client/traffic/report/report.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

constexpr std::size_t kFigureWidth = 8;
constexpr std::size_t kMarkWidth = 2;
constexpr std::size_t kMostMarks = 48;
constexpr std::size_t kMarksPerHeading = 4;

// From the best to the worst, which is the one that a folded cell shows.
enum class Shade { none, good, fair, weak, untested, flagged, dead, corrupt };

struct Look {
  char mark;
  int background;  // of the 256 terminal colours; 0 for none
  std::string_view meaning;
};

constexpr Look kLooks[] = {{' ', 0, ""},
                           {'.', 71, "typical"},
                           {':', 149, "10% worse"},
                           {'o', 221, "25% worse"},
                           {'?', 250, "not tested"},
                           {'!', 208, "flagged"},
                           {'X', 196, "dead"},
                           {'C', 201, "corrupt"}};

class HeatMap {
 public:
  HeatMap(Metric metric, const Diagnosis& diagnosis, const Roster& roster, const Display& display)
      : metric_(metric), diagnosis_(diagnosis), roster_(roster), display_(display) {
    for (const Roster::Entry& entry : roster.followers) {
      name_width_ = std::max(name_width_, printable(entry.name).size());
    }
  }

  std::string draw() const {
    const std::size_t width = number_width() + 2 + name_width_ + count() * kFigureWidth;
    return width <= display_.columns ? draw_figures() : draw_marks();
  }

 private:
  std::uint32_t count() const { return roster_.followers.size(); }
  std::size_t number_width() const { return std::to_string(count() - 1).size(); }
  double figure_of(const Link& link) const {
    return metric_ == Metric::bandwidth ? link.mb_per_s : link.latency_us;
  }

  Shade shade_of(Pair ends) const {
    if (ends.from == ends.to) return Shade::none;
    const auto found = diagnosis_.links.find(ends);
    if (found == diagnosis_.links.end()) return Shade::untested;
    const Link& link = found->second;
    if (!link.works()) return link.verdict == Verdict::dead ? Shade::dead : Shade::corrupt;
    const bool is_bandwidth = metric_ == Metric::bandwidth;
    if (link.verdict == (is_bandwidth ? Verdict::low_bandwidth : Verdict::high_latency)) {
      return Shade::flagged;
    }
    const double share = is_bandwidth ? link.mb_per_s / diagnosis_.typical.mb_per_s
                                      : diagnosis_.typical.latency_us / link.latency_us;
    return share < 0.75 ? Shade::weak : share < 0.9 ? Shade::fair : Shade::good;
  }

  static const Look& look_of(Shade shade) { return kLooks[static_cast<int>(shade)]; }

  std::string paint(Shade shade, const std::string& text) const {
    if (!display_.colour || shade == Shade::none) return text;
    return fmt::format("\033[38;5;16;48;5;{}m{}\033[0m", look_of(shade).background, text);
  }

  std::string figure_cell(Pair ends) const {
    const Shade shade = shade_of(ends);
    std::string text;
    if (shade == Shade::none || shade == Shade::untested) {
      text = shade == Shade::none ? "-" : "?";
    } else if (shade >= Shade::dead) {
      text = look_of(shade).meaning;
    } else {
      text = format_figure(figure_of(diagnosis_.links.at(ends)));
    }
    return paint(shade, fmt::format("{:>{}}{}", text, kFigureWidth - 1,
                                    shade == Shade::flagged ? '!' : ' '));
  }

  std::string draw_figures() const {
    const bool names_fit = name_width_ < kFigureWidth - 1;
    const auto label = [&](Follower host) {
      const std::string name = fmt::format("{:<{}} ", printable(roster_.name(host)), name_width_);
      return names_fit ? name : fmt::format("{:>{}} {}", host, number_width(), name);
    };
    std::string text(label(0).size(), ' ');
    for (Follower to = 0; to < count(); ++to) {
      const std::string heading = names_fit ? printable(roster_.name(to)) : std::to_string(to);
      text += fmt::format("{:>{}} ", heading, kFigureWidth - 1);
    }
    for (Follower from = 0; from < count(); ++from) {
      text += '\n' + label(from);
      for (Follower to = 0; to < count(); ++to) text += figure_cell({from, to});
    }
    return text + '\n';
  }

  Shade worst_in_block(Pair corner, std::uint32_t fold) const {
    Shade worst = Shade::none;
    for (Follower from = corner.from; from < std::min(corner.from + fold, count()); ++from) {
      for (Follower to = corner.to; to < std::min(corner.to + fold, count()); ++to) {
        worst = std::max(worst, shade_of({from, to}));
      }
    }
    return worst;
  }

  std::string mark_cell(Shade shade) const { return paint(shade, {look_of(shade).mark, ' '}); }

  std::string draw_marks() const {
    const std::size_t label_width = number_width() + name_width_ + 2;
    const std::size_t room = std::max<std::size_t>(display_.columns, label_width) - label_width;
    const std::size_t marks = std::clamp<std::size_t>(room / kMarkWidth, 8, kMostMarks);
    const auto fold = static_cast<std::uint32_t>((count() + marks - 1) / marks);
    std::string text(label_width, ' ');
    for (Follower to = 0; to < count(); to += fold * kMarksPerHeading) {
      text += fmt::format("{:<{}}", to, kMarkWidth * kMarksPerHeading);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    for (Follower from = 0; from < count(); from += fold) {
      text += fmt::format("\n{:>{}} {:<{}} ", from, number_width(), printable(roster_.name(from)),
                          name_width_);
      for (Follower to = 0; to < count(); to += fold) {
        text += mark_cell(worst_in_block({from, to}, fold));
      }
    }
    return text + '\n' + legend(fold);
  }

  std::string legend(std::uint32_t fold) const {
    std::string text;
    for (std::size_t i = 1; i < std::size(kLooks); ++i) {
      text += fmt::format("{}{}{}", i > 1 ? " " : "", mark_cell(static_cast<Shade>(i)),
                          kLooks[i].meaning);
    }
    if (fold == 1) return text + '\n';
    return fmt::format("{}\nEach mark is the worst link between two runs of {} hosts.\n", text,
                       fold);
  }

  Metric metric_;
  const Diagnosis& diagnosis_;
  const Roster& roster_;
  const Display& display_;
  std::size_t name_width_ = 0;
};

}  // namespace

std::string heat_map(Metric metric, const Diagnosis& diagnosis, const Roster& roster,
                     const Display& display) {
  return HeatMap(metric, diagnosis, roster, display).draw();
}

}  // namespace convene::traffic
