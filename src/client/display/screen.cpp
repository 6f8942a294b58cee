#include "client/display/screen.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "client/display/terminal.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowestCut = 8;

bool starts_character(char byte) {
  return (byte & 0xc0) != 0x80;
}

std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), starts_character);
}

bool refuses_colour() {
  const char* refusal = getenv("NO_COLOR");
  return refusal != nullptr && *refusal != '\0';
}

Screen screen_of(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0) return {};
  return {.columns = size.ws_col > 0 ? size.ws_col : 80U,
          .rows = size.ws_row > 0 ? size.ws_row : 24U,
          .colour = is_capable_terminal(fd) && !refuses_colour()};
}

}  // namespace

Screen Screen::of_standard_output() {
  return screen_of(STDOUT_FILENO);
}

Screen Screen::of_standard_error() {
  return screen_of(STDERR_FILENO);
}

std::string Screen::paint(std::string_view text, Tone tone) const {
  constexpr int kCodes[] = {0, 1, 32, 33, 31};
  if (!colour || tone == Tone::plain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<int>(tone)], text);
}

Tone tone_of(std::string_view state) {
  if (state == "running" || state == "succeeded") return Tone::good;
  if (state == "waiting" || state == "stopped" || state == "ending") return Tone::warning;
  return state == "failed" || state == "silent" || state == "lost" ? Tone::bad : Tone::plain;
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_aligned_.push_back(heading.starts_with('>'));
    if (right_aligned_.back()) heading.erase(0, 1);
  }
  rows_.push_back(std::move(headings));
}

void Table::add(std::vector<std::string> cells, std::string_view note) {
  notes_.push_back(printable(note));
  cells.resize(right_aligned_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::vector<std::size_t> Table::widths_for(const Screen& screen) const {
  std::vector<std::size_t> widths(right_aligned_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::size_t total = std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1));
  for (; total > screen.columns; --total) {
    std::size_t& widest = *std::max_element(widths.rbegin(), widths.rend());
    if (widest <= kNarrowestCut) break;
    --widest;
  }
  return widths;
}

std::string Table::render(const Screen& screen) const {
  const std::vector<std::size_t> widths = widths_for(screen);
  const std::vector<std::string>& headings = rows_.front();
  std::string text;
  for (const auto& row : rows_) {
    std::size_t spaces = 0;  // written only if something follows
    for (std::size_t i = 0; i < row.size(); ++i, spaces += kGap) {
      const std::string cell = cut_to(row[i], widths[i]);
      const std::size_t padding = widths[i] - width_of(cell);
      const Tone tone = headings[i] == "STATE" ? tone_of(cell) : Tone::plain;
      if (right_aligned_[i]) spaces += padding;
      if (!cell.empty()) {
        text.append(std::exchange(spaces, 0), ' ');
        text += screen.paint(cell, &row == &headings ? Tone::heading : tone);
      }
      if (!right_aligned_[i]) spaces += padding;
    }
    if (const std::string& note = notes_[&row - &headings]; !note.empty()) {
      text += (screen.columns == SIZE_MAX ? "" : "\n") + cut_to("  " + note, screen.columns);
    }
    text += '\n';
  }
  return text;
}

std::string cut_to(std::string_view text, std::size_t columns) {
  constexpr std::string_view kEllipsis = "...";
  if (width_of(text) <= columns) return std::string(text);
  std::size_t end = 0;
  for (std::size_t width = kEllipsis.size(); width < columns; ++width) {
    while (!starts_character(text[++end])) {
    }
  }
  return fmt::format("{}{}", text.substr(0, end), kEllipsis);
}

std::string format_duration(Millis duration) {
  const Millis seconds = duration / 1000;
  const Millis minutes = seconds / 60;
  const Millis hours = minutes / 60;
  if (seconds < 10) return fmt::format("{}.{}s", seconds, duration / 100 % 10);
  if (minutes == 0) return fmt::format("{}s", seconds);
  if (hours == 0) return fmt::format("{}m{:02}s", minutes, seconds % 60);
  if (hours < 24) return fmt::format("{}h{:02}m", hours, minutes % 60);
  return fmt::format("{}d{:02}h", hours / 24, hours % 24);
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; amount >= 999.95; amount /= 1000) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}B", amount, prefixes[0]);
}

}  // namespace convene
