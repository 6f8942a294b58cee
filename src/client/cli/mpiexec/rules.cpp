#include "client/cli/mpiexec/rules.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

bool fits_pattern(std::string_view name, std::string_view pattern) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return name == pattern;
  return name.starts_with(pattern.substr(0, star)) &&
         name.substr(star).ends_with(pattern.substr(star + 1));
}

}  // namespace

bool is_listed(std::string_view name, std::string_view names) {
  return std::ranges::any_of(split(names, ' '),
                             [&](std::string_view each) { return fits_pattern(name, each); });
}

const Rule* find_rule(std::span<const Rule> rules, std::string_view name) {
  const auto found =
      std::ranges::find_if(rules, [&](const Rule& rule) { return is_listed(name, rule.names); });
  return found == rules.end() ? nullptr : &*found;
}

void apply_rule(const Rule& rule, std::string_view typed, std::string_view value, Words& words) {
  if (rule.verdict == Verdict::refused) fail("{} is not supported\n{}", excerpt(typed), rule.text);
  if (rule.verdict != Verdict::means) return;
  for (const std::string_view flag : split(rule.text, ' ')) {
    std::string& word = words.emplace_back(flag);
    const std::size_t gap = word.find("{}");
    if (gap != std::string::npos) word.replace(gap, 2, value);
  }
}

std::string_view plain_value(std::string_view value) {
  const std::string word = lower_case(value);
  if (is_listed(word, "true t yes y on enable enabled")) return "1";
  return is_listed(word, "false f no n off disable disabled") ? "0" : value;
}

}  // namespace convene::mpiexec
