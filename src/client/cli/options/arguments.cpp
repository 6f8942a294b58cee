#include "client/cli/options/arguments.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/options/foreign.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr Option kHelpOptions[] = {
    {"-h, --help", "", "Show the common options"},
    {"--help-all", "", "Show every option"},
};

bool is_named(const Option& option, std::string_view name) {
  return name == option.short_name() || name == option.long_name();
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options = options_in(command.groups);
  for (const Option& option : kHelpOptions) options.push_back(&option);
  if (command.accepts_options_of != nullptr) {
    for (const Option* option : options_of(*command.accepts_options_of)) options.push_back(option);
  }
  return options;
}

const Option* find_option(const Command& command, std::string_view name) {
  for (const Option* option : options_of(command)) {
    if (is_named(*option, name)) return option;
  }
  return nullptr;
}

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

std::string suggest_option(const Command& command, std::string_view typed) {
  if (without_dashes(typed) == "np" && find_option(command, "-n") != nullptr) {
    return "; did you mean -n?";
  }
  std::vector<std::string_view> names;
  for (const Option* option : options_of(command)) {
    if (!option->long_name().empty()) names.push_back(option->long_name());
    if (without_dashes(option->short_name()) == without_dashes(typed)) {
      names.push_back(option->short_name());
    }
  }
  return suggestion(typed, names);
}

[[noreturn]] void refuse_option(const Command& command, std::string_view typed) {
  std::string hint = suggest_option(command, typed);
  if (hint.empty() && !command.advice.empty()) hint = fmt::format("\n{}", command.advice);
  fail("unknown option {}{}\n`convene {} --help` lists the options", printable(typed), hint,
       command.name);
}

// "-np" and "-hostfile" are other launchers' options, not -n with "p" or -h with "ostfile".
bool is_foreign(const Command& command, std::string_view word) {
  return word == "-np" || (word.size() > 2 && find_option(command, "-" + std::string(word)));
}

}  // namespace

std::string_view Option::short_name() const {
  return spellings.starts_with("--") ? std::string_view() : spellings.substr(0, 2);
}

std::string_view Option::long_name() const {
  return spellings.substr(std::min(spellings.find("--"), spellings.size()));
}

Arguments::Arguments(const Command& command, std::span<const std::string> words)
    : command_(&command) {
  const std::span<const std::string> whole = words;
  bool options_ended = command.style == Operands::raw;
  while (!words.empty()) {
    const std::string& word = words.front();
    std::size_t taken = 1;
    if (options_ended || word.size() < 2 || word[0] != '-') {
      operands_.push_back(word);
      options_ended |= command.style == Operands::end_options;
    } else if (word == "--") {
      options_ended = true;
    } else {
      if (command.name == "run") refuse_foreign_option(whole, whole.size() - words.size());
      taken = take_option(words);
    }
    words = words.subspan(taken);
  }
  if (command.style == Operands::anywhere && operands_.size() > command.max_operands) {
    fail("`convene {}` did not expect '{}'", command.name,
         printable(operands_[command.max_operands]));
  }
}

// Gives the number of words that the option takes up.
std::size_t Arguments::take_option(std::span<const std::string> words) {
  const std::string_view word = words.front();
  const bool is_long = word.starts_with("--");
  const std::string_view name = is_long ? variable_name(word) : word.substr(0, 2);
  const bool has_value = name.size() < word.size();
  const Option* option = find_option(*command_, name);
  if (option == nullptr || is_foreign(*command_, word)) {
    refuse_option(*command_, variable_name(word));
  }
  if (option->value.empty()) {
    if (has_value && !is_long) refuse_option(*command_, word);
    if (has_value) fail("{} takes no value", name);
    given_.push_back({option, ""});
    return 1;
  }
  if (has_value) {
    given_.push_back({option, std::string(word.substr(name.size() + (is_long ? 1 : 0)))});
    return 1;
  }
  if (words.size() < 2) fail("{} needs a value: {} {}", name, name, option->value);
  given_.push_back({option, words[1]});
  return 2;
}

const Arguments::Given* Arguments::last(std::string_view name) const {
  const auto found = std::find_if(given_.rbegin(), given_.rend(), [&](const Given& given) {
    return is_named(*given.option, name);
  });
  return found == given_.rend() ? nullptr : &*found;
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const Given& given : given_) {
    if (is_named(*given.option, name)) values.push_back(given.value);
  }
  return values;
}

std::string Arguments::text(std::string_view name, std::string_view otherwise) const {
  const Given* given = last(name);
  if (given == nullptr) return std::string(otherwise);
  if (given->value.empty()) fail("{} was given an empty value", name);
  return given->value;
}

std::uint32_t Arguments::number(std::string_view name, std::uint32_t otherwise, std::uint32_t least,
                                std::uint32_t most) const {
  const Given* given = last(name);
  if (given == nullptr) return otherwise;
  const auto number = parse_number<std::uint32_t>(trim(given->value));
  if (!number || *number < least || *number > most) {
    fail("{} needs a whole number from {} to {}, not '{}'", name, least, most,
         printable(given->value));
  }
  return *number;
}

Millis Arguments::duration(std::string_view name, Millis otherwise) const {
  const Given* given = last(name);
  if (given == nullptr) return otherwise;
  const auto duration = parse_duration(given->value);
  if (!duration) {
    fail("{} needs seconds, such as 30 or 0.5, or a time such as 10m or 2h, up to 10000d, not '{}'",
         name, printable(given->value));
  }
  return *duration;
}

std::string Arguments::choice(std::string_view name, std::string_view otherwise) const {
  const Given* given = last(name);
  if (given == nullptr) return std::string(otherwise);
  const auto choices = split(given->option->value, '|');
  if (std::find(choices.begin(), choices.end(), given->value) == choices.end()) {
    fail("{} takes {}, not '{}'{}", name, given->option->value, printable(given->value),
         suggestion(given->value, choices));
  }
  return given->value;
}

std::string Arguments::operand(std::size_t index, std::string_view otherwise) const {
  if (index >= operands_.size()) return std::string(otherwise);
  if (operands_[index].empty()) {
    fail("`convene {}` was given an empty word, perhaps from a variable that is not set",
         command_->name);
  }
  return operands_[index];
}

std::vector<std::string> Arguments::words() const {
  std::vector<std::string> words;
  for (const std::string_view part : split(command_->name, ' ')) words.emplace_back(part);
  for (const Given& given : given_) {
    words.emplace_back(given.option->name());
    if (!given.option->value.empty()) words.push_back(given.value);
  }
  words.insert(words.end(), operands_.begin(), operands_.end());
  return words;
}

void Arguments::adopt_options(const Arguments& other) {
  given_.insert(given_.end(), other.given_.begin(), other.given_.end());
}

Arguments Arguments::merge(const std::vector<Arguments>& sections) {
  Arguments whole = sections.front();
  for (const Arguments& section : std::span(sections).subspan(1)) whole.adopt_options(section);
  return whole;
}

std::span<const Option> help_options() {
  return kHelpOptions;
}

std::optional<Millis> parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
  constexpr double kLongest = 10000 * 86400e3;
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string digits(text.substr(0, end));
  char* stop = nullptr;
  const double count = strtod(digits.c_str(), &stop);
  if (digits.empty() || *stop != '\0') return std::nullopt;
  for (const auto& [unit, millis] : kUnits) {
    if (unit != text.substr(end) || count * millis > kLongest) continue;
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and lround would load libm
    return std::max<Millis>(static_cast<Millis>(count * millis + 0.5), count > 0 ? 1 : 0);
  }
  return std::nullopt;
}

std::string suggestion(std::string_view typed, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t kLongestWord = 64;
  const std::string_view bare = without_dashes(typed).substr(0, kLongestWord);
  std::size_t best_distance = bare.size() / 3 + (bare.size() > 1 ? 2 : 1);
  if (bare.size() < 5) best_distance = std::min<std::size_t>(best_distance, 2);
  std::string_view best;
  for (const std::string_view candidate : candidates) {
    const std::string_view other = without_dashes(candidate);
    std::size_t distance = edit_distance(bare, other);
    if (bare.size() >= 3 && other.starts_with(bare)) distance = std::min<std::size_t>(distance, 1);
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean {}?", best);
}

}  // namespace convene
