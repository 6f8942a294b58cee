// Laying text out for standard output, which may or may not be a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"

namespace convene {

enum class Tone { plain, heading, good, warning, bad };

struct Screen {
  std::size_t columns = SIZE_MAX;
  std::size_t rows = SIZE_MAX;
  bool colour = false;

  // Unlimited and without colour, unless it is a terminal.
  static Screen of_standard_output();
  static Screen of_standard_error();
  std::string paint(std::string_view text, Tone tone) const;
};

// The tone for a job's, rank's or host's state.
Tone tone_of(std::string_view state);

// Cells are made printable, and the widest columns are cut if the screen is too narrow.
class Table {
 public:
  // A heading that starts with '>' is aligned right, as its column is. STATE's cells get a tone.
  explicit Table(std::vector<std::string> headings);
  // On a terminal the note goes under its row, and elsewhere after it.
  void add(std::vector<std::string> cells, std::string_view note = {});
  std::size_t size() const { return rows_.size() - 1; }
  std::string render(const Screen& screen) const;

 private:
  std::vector<std::size_t> widths_for(const Screen& screen) const;

  std::vector<std::vector<std::string>> rows_;
  std::vector<std::string> notes_{""};
  std::vector<bool> right_aligned_;
};

// `text`, or its start and "..." in `columns` characters.
std::string cut_to(std::string_view text, std::size_t columns);
std::string format_duration(Millis duration);   // "0.4s", "12s", "3m05s", "2h10m", "3d04h"
std::string format_bytes(std::uint64_t bytes);  // "512 B", "1.5 MB"

}  // namespace convene
