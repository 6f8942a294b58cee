// The hostfiles of Open MPI, Hydra, PBS, LSF and Grid Engine, as one grammar.
#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/host_list.h"
#include "common/hosts/host_names.h"
#include "common/os/text_file.h"

namespace convene {
namespace {

// More than any line may have, so the rest need not be looked at.
constexpr std::size_t kMostWords = 16;

// Other launchers' words that convene cannot honour, and what does the same here.
constexpr std::pair<std::string_view, std::string_view> kForeignWords[] = {
    {"port", "give the host a Port in ~/.ssh/config"},
    {"ifhn", "tell the MPI library its interface with UCX_NET_DEVICES or FI_TCP_IFACE"},
    {"binding", "bind ranks with --bind-to, or one by one with --rankfile"},
    {"boards", "each host reports its own hardware; slots=N limits its ranks"},
    {"sockets", "each host reports its own hardware; slots=N limits its ranks"},
    {"sockets_per_board", "each host reports its own hardware; slots=N limits its ranks"},
    {"cores", "each host reports its own hardware; slots=N limits its ranks"},
    {"cores_per_socket", "each host reports its own hardware; slots=N limits its ranks"},
};

// Whether a space between these two is only padding: "slots = 2", "a : 2", "a, b".
bool belong_together(std::string_view before, std::string_view after) {
  const bool before_count = before.ends_with(':') && !before.ends_with("::");
  return before.ends_with('=') || after.starts_with('=') || before_count ||
         after.starts_with(':') || before.ends_with(',') || after.starts_with(',');
}

std::vector<std::string> words_of_line(std::string_view line) {
  std::vector<std::string> words;
  for (line = trim(line.substr(0, line.find('#'))); !line.empty(); line = trim(line)) {
    if (words.size() > kMostWords) break;
    const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
    const std::string_view word(line.begin(), std::ranges::find_if(line, is_space));
    if (words.empty() || !belong_together(words.back(), word)) words.emplace_back();
    words.back() += word;
    line.remove_prefix(word.size());
  }
  return words;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

void set_count(std::optional<std::uint32_t>& count, std::string_view value, std::string_view word) {
  if (count) fail("'{}' gives a slot count for the second time", excerpt(word));
  count = parse_slot_count(value, word);
}

void apply_setting(std::string_view word, ListedHost& settings) {
  std::string key = lower_case(variable_name(word));
  std::ranges::replace(key, '-', '_');
  const bool has_value = key.size() < word.size();
  const std::string_view value = has_value ? word.substr(key.size() + 1) : "";
  if (parse_number<std::uint32_t>(word) && !settings.slots) {
    set_count(settings.slots, word, word);
  } else if (is_one_of(key, {"slots", "cpu", "count"})) {
    set_count(settings.slots, value, word);
  } else if (is_one_of(
                 key, {"max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max"})) {
    set_count(settings.max_slots, value, word);
  } else if (has_value && is_one_of(key, {"user", "username", "user_name"})) {
    check_user_name(value);
    settings.user = value;
  } else {
    for (const auto& [foreign, advice] : kForeignWords) {
      if (has_value && key == foreign) fail("'{}' is not supported\n{}", excerpt(word), advice);
    }
    fail("unexpected word '{}'\na line has one host, and may add slots=N, max_slots=N or user=NAME",
         excerpt(word));
  }
}

// "HOST SLOTS QUEUE@HOST PROCESSORS"
bool is_grid_engine_line(const std::vector<std::string>& words) {
  return words.size() >= 3 && parse_number<std::uint32_t>(words[1]) &&
         words[2].find('@') != std::string::npos && words[2].find('=') == std::string::npos;
}

void add_line(std::string_view line, HostList& list) {
  std::vector<std::string> words = words_of_line(line);
  if (words.empty()) return;
  if (words[0].starts_with('^') || words[0].starts_with('+')) {
    fail("'{}' is not supported\nlist the hosts to use by their names", excerpt(words[0]));
  }
  if (is_grid_engine_line(words)) words.resize(2);
  ListedHost settings;
  for (std::size_t i = 1; i < words.size(); ++i) apply_setting(words[i], settings);
  list.add_list(words[0], settings);
}

}  // namespace

void HostList::add_file(const std::string& path, bool may_be_empty) {
  add_file_text(read_text_file(path, "hostfile"), path, may_be_empty);
}

void HostList::add_file_text(std::string_view text, std::string_view path, bool may_be_empty) {
  const std::size_t mentions_before = mentions_;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.empty() || line[0] == '#') continue;
    try {
      add_line(line, *this);
    } catch (const Error& error) {
      fail("{}:{}: {}", printable(path), number, error.what());
    }
  }
  if (mentions_ == mentions_before && !may_be_empty) {
    fail("the hostfile {} names no host", printable(path));
  }
}

}  // namespace convene
