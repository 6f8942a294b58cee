#include "daemon/exec/last_words.h"

#include <algorithm>
#include <span>
#include <vector>

#include "common/base/text.h"

namespace convene::exec {
namespace {

constexpr std::size_t kLastLines = 3;
constexpr std::size_t kLongestQuotedLine = 300;

// The words of Gloo, NCCL, PyTorch's store and JAX.
bool tells_of_lost_peer(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != line.npos; };
  // A script may get these from any server, so they count only from Gloo.
  const bool is_broken = has("Connection reset") || has("Broken pipe");
  return (is_broken && has("gloo/transport")) || has("Connection closed by peer") ||
         has("Connection closed by remote peer") || has("ncclRemoteError") ||
         has("remote process exited") || has("DistNetworkError") || has("another task died");
}

// PyTorch begins each line of a traceback with "[rank3]: ".
std::string_view without_rank_label(std::string_view line) {
  const std::size_t end = line.find("]: ");
  return line.starts_with("[rank") && end != line.npos ? line.substr(end + 3) : line;
}

// The innermost line of the user's own code in the last traceback, and the exception after it.
// Nothing if the program went on for long afterwards, since it must have caught that one.
std::vector<std::string_view> python_exception(std::span<const std::string_view> lines) {
  constexpr std::size_t kMostLinesAfter = 8;  // the rest of its message, and warnings at exit
  std::vector<std::string_view> found;
  std::string_view place;
  std::size_t lines_after = 0;
  bool is_in_traceback = false;
  for (const std::string_view line : lines) {
    ++lines_after;
    if (line.starts_with("  File \"") && line.find(", line ") != line.npos) {
      const bool is_library =
          line.find("-packages/") != line.npos || line.find("/lib/python3") != line.npos;
      if (!is_library || !is_in_traceback) place = trim(line);
      is_in_traceback = true;
    } else if (is_in_traceback && !line.starts_with(' ')) {
      found = {place, line};
      is_in_traceback = false;
      lines_after = 0;
    }
  }
  if (found.empty() || lines_after > kMostLinesAfter) return {};
  // They may be the rest of its message, or what really ended the program.
  for (const std::string_view line : lines.last(std::min<std::size_t>(lines_after, 2))) {
    if (lower_case(line).find("warning") == line.npos) found.push_back(line);
  }
  return found;
}

}  // namespace

LastWords read_last_words(std::string_view errors, bool has_crashed) {
  std::vector<std::string_view> lines;
  for (std::string_view line : split(errors, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    line.remove_prefix(line.rfind('\r') + 1);  // a progress bar has written over what came before
    line = without_rank_label(line);
    const bool is_torchs_backtrace =
        line.starts_with("frame #") || line.starts_with("Exception raised from");
    if (!trim(line).empty() && !is_torchs_backtrace) lines.push_back(line);
  }
  std::vector<std::string_view> chosen;
  if (!has_crashed) chosen = python_exception(lines);
  LastWords words{.is_exception = !chosen.empty()};
  if (chosen.empty())
    chosen.assign(lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), kLastLines),
                  lines.end());
  for (const std::string_view line : chosen) {
    words.quote +=
        (words.quote.empty() ? "| " : "\n| ") + printable(line.substr(0, kLongestQuotedLine));
    words.is_bystander |= tells_of_lost_peer(line);
  }
  return words;
}

}  // namespace convene::exec
