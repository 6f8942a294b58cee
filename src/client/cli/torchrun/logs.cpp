#include "client/cli/torchrun/logs.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <set>

#include "client/cli/torchrun/words.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/this_process.h"

namespace convene::torchrun {
namespace {

// The value of --redirects or --tee: "3" for all ranks, or "0:1,1:2" for some local ranks.
class StreamChoice {
 public:
  StreamChoice(const Arguments& line, std::string_view flag) {
    const std::string text = value_of(line, flag, "0");
    for (const std::string_view entry : split(text, ',')) {
      const std::size_t colon = entry.find(':');
      const auto rank = parse_number<std::uint32_t>(entry.substr(0, colon));
      const auto streams = parse_number<std::uint32_t>(entry.substr(colon + 1));
      if (!rank || streams.value_or(4) > 3 || (colon == SIZE_MAX && entry != text)) {
        fail("{} takes 0 to 3, or that for each local rank as in 0:1,1:2, not '{}'", flag,
             excerpt(text));
      }
      (colon == SIZE_MAX ? of_all_ : of_rank_[*rank]) = *streams;
      of_any_ |= *streams;
    }
  }

  bool has(wire::Stream stream) const { return (of_any_ & bit_of(stream)) != 0; }
  bool has(std::uint32_t local_rank, wire::Stream stream) const {
    const auto found = of_rank_.find(local_rank);
    return ((found != of_rank_.end() ? found->second : of_all_) & bit_of(stream)) != 0;
  }

 private:
  static std::uint32_t bit_of(wire::Stream stream) { return stream == wire::Stream::out ? 1 : 2; }

  std::uint32_t of_all_ = 0;
  std::uint32_t of_any_ = 0;
  std::map<std::uint32_t, std::uint32_t> of_rank_;
};

std::set<std::uint32_t> read_filter(const Arguments& line) {
  const std::string list = value_of(line, "--local-ranks-filter");
  std::set<std::uint32_t> ranks;
  if (list.empty()) return ranks;
  for (const std::string_view entry : split(list, ',')) {
    const auto rank = parse_number<std::uint32_t>(trim(entry));
    if (!rank) fail("--local-ranks-filter needs numbers such as 0,1, not '{}'", excerpt(list));
    ranks.insert(*rank);
  }
  return ranks;
}

// A pattern that gives just this text.
std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

// The prefix is a Python string.Template: $name and ${name} are filled in, and $$ is one '$'.
std::string read_prefix(const Arguments& line) {
  const std::string text = literal_pattern(value_of(
      line, "--log-line-prefix-template",
      variable_or("TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE", "[${role_name}${local_rank}]:")));
  const std::map<std::string_view, std::string> fields{
      {"role_name", literal_pattern(value_of(line, "--role", "default"))},
      {"local_rank", "%l"},
      {"rank", "%r"},
      {"hostname", "%h"}};
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string pattern;
  for (std::string_view rest = text; !rest.empty();) {
    const bool has_braces = rest.starts_with("${");
    const std::string_view tail = rest.substr(has_braces ? 2 : 1);
    const std::string_view name(tail.begin(), std::ranges::find_if_not(tail, is_in_name));
    const bool is_closed = !has_braces || tail.substr(name.size()).starts_with('}');
    if (rest[0] == '$' && is_closed && fields.contains(name)) {
      pattern += fields.at(name);
      rest = tail.substr(name.size() + (has_braces ? 1 : 0));
    } else {
      pattern += rest[0];
      rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
    }
  }
  return pattern;
}

// As in torchrun, each run has a new folder, whose name starts with the run's id.
std::string make_run_folder(const Arguments& line) {
  const std::string base = value_of(line, "--log-dir");
  std::string id = value_of(line, "--rdzv-id", "none");
  std::ranges::replace(id, '/', '_');
  std::string folder = base.empty() ? variable_or("TMPDIR", "/tmp") + "/torchelastic_XXXXXX"
                                    : fmt::format("{}/{}_XXXXXX", base, id);
  if ((!base.empty() && !make_directories(base, 0777)) || mkdtemp(folder.data()) == nullptr) {
    fail_errno("cannot make " + printable(folder));
  }
  return folder;
}

}  // namespace

Logs::Logs(const Arguments& line) : output_{.label = read_prefix(line)} {
  const StreamChoice redirected(line, "--redirects");
  const StreamChoice teed(line, "--tee");
  output_.route = [=, filter = read_filter(line)](std::uint32_t local_rank, wire::Stream stream) {
    const bool is_teed = teed.has(local_rank, stream);
    const bool is_stored = is_teed || redirected.has(local_rank, stream);
    const bool passes_filter = filter.empty() || filter.contains(local_rank);
    return OutputRoute{is_stored, passes_filter && (is_teed || !is_stored), is_teed};
  };
  const auto is_stored = [&](wire::Stream stream) {
    return redirected.has(stream) || teed.has(stream);
  };
  if (!is_stored(wire::Stream::out) && !is_stored(wire::Stream::err)) return;
  if (value_of(line, "--log-dir") == "/dev/null") return;
  folder_ = make_run_folder(line);
  is_temporary_ = value_of(line, "--log-dir").empty();
  const std::string files = literal_pattern(folder_) + "/attempt_%a/%r/%s.log";
  if (is_stored(wire::Stream::out)) output_.out_file = files;
  if (is_stored(wire::Stream::err)) output_.err_file = files;
}

Logs::~Logs() {
  if (folder_.empty() || rmdir(folder_.c_str()) == 0) return;
  if (is_temporary_) say("the ranks' files are in " + printable(folder_));
}

}  // namespace convene::torchrun
