#include "daemon/exec/last_words.h"

#include <algorithm>
#include <span>
#include <vector>

#include "common/base/text.h"

namespace convene::exec {
namespace {

constexpr std::size_t kLastLines = 3;
constexpr std::size_t kLongestQuotedLine = 300;

// The words of Gloo, NCCL, PyTorch's store and JAX. A plain "Connection reset by peer" is not among
// them, since a script may get that from any server.
constexpr std::string_view kSignsOfLostPeer[] = {"Connection closed by peer",
                                                 "gloo/transport",
                                                 "ncclRemoteError",
                                                 "remote process exited",
                                                 "Connection closed by remote peer",
                                                 "DistNetworkError",
                                                 "another task died"};

// PyTorch begins each line of a traceback with "[rank3]: ".
std::string_view without_rank_label(std::string_view line) {
  const std::size_t end = line.find("]: ");
  return line.starts_with("[rank") && end != line.npos ? line.substr(end + 3) : line;
}

// The innermost line of the user's own code in the last traceback, and the exception after it.
std::vector<std::string_view> python_exception(std::span<const std::string_view> lines) {
  std::vector<std::string_view> found;
  std::string_view place;
  bool is_in_traceback = false;
  for (const std::string_view line : lines) {
    if (line.starts_with("  File \"")) {
      const bool is_library =
          line.find("-packages/") != line.npos || line.find("/lib/python3") != line.npos;
      if (!is_library || !is_in_traceback) place = trim(line);
      is_in_traceback = true;
    } else if (is_in_traceback && !line.starts_with(' ')) {
      found = {place, line};
      is_in_traceback = false;
    }
  }
  return found;
}

}  // namespace

LastWords read_last_words(std::string_view errors) {
  std::vector<std::string_view> lines;
  for (std::string_view line : split(errors, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    line.remove_prefix(line.rfind('\r') + 1);  // a progress bar has written over what came before
    if (!trim(without_rank_label(line)).empty()) lines.push_back(without_rank_label(line));
  }
  std::vector<std::string_view> chosen = python_exception(lines);
  if (chosen.empty())
    chosen.assign(lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), kLastLines),
                  lines.end());
  LastWords words;
  for (const std::string_view line : chosen) {
    words.quote +=
        (words.quote.empty() ? "| " : "\n| ") + printable(line.substr(0, kLongestQuotedLine));
    words.is_bystander |= std::ranges::any_of(
        kSignsOfLostPeer, [&](std::string_view sign) { return line.find(sign) != line.npos; });
  }
  return words;
}

}  // namespace convene::exec
