#include "client/cli/torchrun/words.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "client/cli/torchrun/flags.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/this_process.h"

namespace convene::torchrun {
namespace {

constexpr std::string_view kFlagsWithoutVariable[] = {"--logs-specs", "--numa-binding",
                                                      "--print-completion", "--dry-run"};
// These values ask for nothing, and launchers that spell out every flag give them.
constexpr std::pair<std::string_view, std::string_view> kHarmlessValues[] = {
    {"--event-log-handler", "null"}, {"--logs-specs", "default"}};

std::string variable_of(const Option& flag) {
  std::string name = "PET_";
  for (const char letter : flag.name().substr(2)) {
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return name;
}

std::vector<std::string> words_from_variables() {
  std::vector<std::string> words;
  for (const Option* flag : options_in(kGroups)) {
    const std::string name = variable_of(*flag);
    const std::string value = variable_or(name);
    if (value.empty() || std::ranges::count(kFlagsWithoutVariable, flag->name()) > 0) continue;
    if (!flag->value.empty()) {
      words.push_back(fmt::format("{}={}", flag->name(), value));
      continue;
    }
    const auto number = parse_number<int>(trim(value));
    if (!number) fail("{} takes 1 or 0, not '{}'", name, excerpt(value));
    if (*number != 0) words.emplace_back(flag->name());
  }
  return words;
}

// Null for a flag that is not torchrun's, which Arguments then refuses.
const Option* find_flag(std::string_view word) {
  const bool is_long = word.starts_with("--");
  std::string name(is_long ? variable_name(word) : word.substr(0, 2));
  std::ranges::replace(name, '_', '-');
  std::vector<std::string> names;
  const Option* found = nullptr;
  for (const Option* flag : options_in(kGroups)) {
    if (name == flag->long_name() || name == flag->short_name()) return flag;
    if (!is_long || !flag->long_name().starts_with(name)) continue;
    names.emplace_back(flag->long_name());
    found = flag;
  }
  if (names.size() > 1) fail("{} could be {}", excerpt(name), join(names, " or "));
  return found;
}

// The same flag by its whole name, with the value that was attached to it, if any.
std::string spell_out(const Option& flag, std::string_view word) {
  std::string_view rest = word.substr(word.starts_with("--") ? variable_name(word).size() : 2);
  if (rest.empty()) return std::string(flag.name());
  if (rest.starts_with('=')) rest.remove_prefix(1);
  return fmt::format("{}={}", flag.name(), rest);
}

void refuse_what_cannot_be_honoured(const Arguments& line) {
  for (const Option& flag : kRefusedFlags) {
    const std::string value = value_of(line, flag.name());
    const std::pair<std::string_view, std::string_view> given{flag.name(), value};
    if (value.empty() || std::ranges::count(kHarmlessValues, given) > 0) continue;
    const std::string name = variable_of(flag);
    fail("cannot honour torchrun's {}\n{}", variable_or(name) == value ? name : flag.name(),
         flag.help);
  }
}

}  // namespace

Arguments read_line(const std::vector<std::string>& words) {
  std::vector<std::string> plain = words_from_variables();
  auto word = words.begin();
  for (; word != words.end() && word->size() > 1 && word->front() == '-' && *word != "--"; ++word) {
    const Option* flag = find_flag(*word);
    plain.push_back(flag != nullptr ? spell_out(*flag, *word) : *word);
    const bool lacks_value =
        flag != nullptr && !flag->value.empty() && plain.back() == flag->name();
    if (lacks_value && word + 1 != words.end()) plain.push_back(*++word);
  }
  plain.insert(plain.end(), word, words.end());
  Arguments line(kLine, plain);
  refuse_what_cannot_be_honoured(line);
  return line;
}

std::string value_of(const Arguments& line, std::string_view flag, std::string_view otherwise) {
  const std::vector<std::string> values = line.all(flag);
  return values.empty() || values.back().empty() ? std::string(otherwise) : values.back();
}

}  // namespace convene::torchrun
