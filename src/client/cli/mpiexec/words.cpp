#include "client/cli/mpiexec/words.h"

#include <algorithm>
#include <utility>

#include "client/cli/mpiexec/flags.h"
#include "client/cli/mpiexec/rules.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/text_file.h"

namespace convene::mpiexec {
namespace {

std::string_view without_dashes(std::string_view word) {
  if (word.starts_with("--")) return word.substr(2);
  return word.substr(word.empty() ? 0 : 1);
}

std::vector<const Option*> typable_flags() {
  std::vector<const Option*> flags;
  for (const Option& flag : help_options()) flags.push_back(&flag);
  for (const OptionGroup& group : kGroups) {
    for (const Option& flag : group.options) flags.push_back(&flag);
  }
  return flags;
}

const Option* find_flag(std::string_view name) {
  for (const Option* flag : typable_flags()) {
    const bool is_it =
        name == without_dashes(flag->short_name()) || name == without_dashes(flag->long_name());
    if (is_it && !name.empty()) return flag;
  }
  return nullptr;
}

[[noreturn]] void refuse_unknown(std::string_view typed) {
  std::vector<std::string_view> names;
  for (const Option* flag : typable_flags()) names.push_back(flag->name());
  fail("unknown flag {}{}\n`convene-mpiexec --help-all` lists the flags", excerpt(typed),
       suggestion(typed, names));
}

// The flag at the front of a line, whose value may follow an equals sign or be the next word.
class TypedFlag {
 public:
  explicit TypedFlag(std::span<const std::string>& words)
      : words_(words), word_(words.front()), typed_(variable_name(word_)) {
    words_ = words_.subspan(1);
  }

  std::string_view typed() const { return typed_; }
  // `form` describes the value, and is empty for a switch.
  std::string take_value(std::string_view form) {
    const bool is_attached = typed_.size() < word_.size();
    if (form.empty() && is_attached) fail("{} takes no value", typed_);
    if (form.empty()) return "";
    std::string value = is_attached ? std::string(word_.substr(typed_.size() + 1)) : next(form);
    if (form == "NAME VALUE" && value.find('=') == std::string::npos) value += '=' + next(form);
    return value;
  }

 private:
  std::string next(std::string_view form) {
    if (words_.empty()) fail("{0} needs a value: {0} {1}", typed_, form);
    return std::exchange(words_, words_.subspan(1)).front();
  }

  std::span<const std::string>& words_;
  std::string_view word_;
  std::string_view typed_;
};

// "tag,dir=logs:nocopy"
void take_directives(const std::string& flag, std::string list, Words& section) {
  std::ranges::replace(list, ':', ',');
  for (const std::string_view directive : split(list, ',')) {
    const std::string name = flag + ':' + lower_case(variable_name(directive));
    const std::size_t sign = directive.find('=');
    const bool has_value = sign != std::string_view::npos;
    const std::string_view value = has_value ? plain_value(directive.substr(sign + 1)) : "";
    // A directive that needs no value may be given "true". Rules name the "false" that matter.
    const Rule* rule = find_rule(flag_rules(), has_value ? name + '=' : name);
    if (rule->verdict == Verdict::refused && (value == "1" || value == "0")) {
      rule = find_rule(flag_rules(), value == "1" ? name : name + "=0");
    }
    apply_rule(*rule, fmt::format("--{} {}", flag, directive), directive.substr(sign + 1), section);
  }
}

// Moves the flag at the front of `words` to `section`.
void take_flag(std::span<const std::string>& words, Words& section, Dialect& dialect) {
  TypedFlag typed(words);
  const std::string spelling(without_dashes(typed.typed()));
  std::string name = spelling;
  const Rule* rule = find_flag(name) != nullptr ? nullptr : find_rule(flag_rules(), name);
  if (rule != nullptr && rule->verdict == Verdict::is_alias) {
    name = std::exchange(rule, nullptr)->text;
  }
  std::string value;
  if (const Option* flag = find_flag(name)) {
    value = typed.take_value(flag->value);
    section.emplace_back(flag->name());
    if (!flag->value.empty()) section.push_back(value);
  } else if (rule != nullptr) {
    if (rule->verdict != Verdict::refused) typed.take_value("");
    apply_rule(*rule, typed.typed(), "", section);
  } else {
    rule = find_rule(flag_rules(), name + '=');
    if (rule == nullptr) refuse_unknown(typed.typed());
    value = typed.take_value("VALUE");
    if (rule->verdict == Verdict::lists) take_directives(name, value, section);
    apply_rule(*rule, typed.typed(), value, section);
  }
  dialect.note_flag(spelling, value);
}

void add_sections(std::span<const std::string> words, std::vector<Arguments>& sections,
                  Dialect& dialect) {
  for (;;) {
    Words section;
    while (!words.empty() && words[0].starts_with('-') && words[0] != "--") {
      take_flag(words, section, dialect);
    }
    const auto colon = std::ranges::find(words, ":");
    section.insert(section.end(), words.begin(), colon);
    sections.emplace_back(kSection, section);
    if (colon == words.end()) return;
    words = {colon + 1, words.end()};
  }
}

// As in a shell, a comment starts with a word that starts with a bare '#'.
std::string_view without_comment(std::string_view line) {
  char quote = 0;
  bool starts_word = true;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '#' && starts_word) return line.substr(0, at);
    starts_word = quote == 0 && (letter == ' ' || letter == '\t');
    if (letter == '\\' && quote != '\'') {
      ++at;
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    }
  }
  return line;
}

// A line that ends in a backslash goes on, as the MPI standard has it.
std::vector<Arguments> read_config_file(const std::string& path, Dialect& dialect) {
  const std::string text = read_text_file(path, "configfile") + '\n';
  std::vector<Arguments> sections;
  std::string command;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    command += trim(line);
    command = std::string(trim(without_comment(command)));
    if (command.ends_with('\\')) {
      command.back() = ' ';
      continue;
    }
    try {
      Words words = split_words(std::exchange(command, ""));
      if (!words.empty() && words.back() == ":") words.pop_back();
      if (!words.empty() && words.front() == ":") words.erase(words.begin());
      if (words.empty()) continue;
      add_sections(words, sections, dialect);
      if (sections.back().has("--configfile")) fail("a configfile cannot name another");
    } catch (const Error& error) {
      fail("{}:{}: {}", printable(path), number, error.what());
    }
  }
  return sections;
}

// Flags without a program of their own belong to the next program.
std::vector<Arguments> attach_lone_flags(const std::vector<Arguments>& sections) {
  std::vector<Arguments> programs;
  std::optional<Arguments> lone;
  for (const Arguments& section : sections) {
    if (!lone) lone.emplace(kSection, Words());
    lone->adopt_options(section);
    if (section.operands().empty()) continue;
    Words operands = section.operands();
    operands.insert(operands.begin(), "--");
    programs.emplace_back(kSection, operands).adopt_options(*std::exchange(lone, std::nullopt));
  }
  if (lone) programs.push_back(*lone);
  return programs;
}

}  // namespace

std::vector<Arguments> read_sections(std::span<const std::string> words, Dialect& dialect) {
  std::vector<Arguments> sections;
  add_sections(words, sections, dialect);
  if (!sections[0].has("--configfile")) return sections;
  if (sections.size() > 1 || !sections[0].operands().empty()) {
    fail("with -configfile, the programs come from the file alone");
  }
  for (Arguments& section : read_config_file(sections[0].text("--configfile"), dialect)) {
    sections.push_back(std::move(section));
  }
  return attach_lone_flags(sections);
}

}  // namespace convene::mpiexec
