#include "client/cli/mpiexec/words.h"

#include <algorithm>
#include <utility>

#include "client/cli/mpiexec/flags.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/text_file.h"

namespace convene::mpiexec {
namespace {

using Words = std::vector<std::string>;
using Table = std::span<const std::pair<std::string_view, std::string_view>>;

constexpr Command kSection{.name = "mpiexec", .groups = kGroups, .style = Operands::end_options};

constexpr Table::value_type kAliases[] = {
    {"c", "np"},
    {"wd", "wdir"},
    {"machinefile", "hostfile"},
    {"hostlist", "hosts"},
    {"perhost", "ppn"},
    {"pernode", "npernode=1"},
    {"bynode", "map-by=node"},
    {"byslot", "map-by=slot"},
    {"cpus-per-rank", "cpus-per-proc"},
    {"skip-launch-node", "nolocal"},
    {"bootstrap", "launcher"},
    {"bootstrap-exec", "launcher-exec"},
    {"display-map", "report-bindings"},
    {"gmca", "mca"},
    {"prtemca", "mca"},
    {"gpmixmca", "pmixmca"},
    {"app", "configfile"},
    {"envall", "genvall"},
};

constexpr Table::value_type kAdvice[] = {
    {"arch", "choose the hosts with -host or -hostfile"},
    {"file", "put the programs and their flags in a -configfile"},
    {"genvnone", "every variable is forwarded; `convene run --unset NAME` removes one"},
    {"envnone", "every variable is forwarded; `convene run --unset NAME` removes one"},
    {"genvlist", "every variable is forwarded; `convene run --unset NAME` removes one"},
    {"envlist", "every variable is forwarded; `convene run --unset NAME` removes one"},
    {"output-filename", "`convene run --output DIR` writes a file for each rank"},
    {"output", "--tag-output labels lines; `convene run --output DIR` writes a file for each rank"},
    {"display", "--report-bindings draws the placement"},
    {"do-not-launch", "--dry-run shows the placement and starts no rank"},
    {"outfile-pattern", "`convene run --output DIR` writes a file for each rank"},
    {"errfile-pattern", "`convene run --output DIR` writes a file for each rank"},
    {"prefix", "PATH and LD_LIBRARY_PATH are forwarded, and the daemon is found without them"},
    {"iface", "daemons find a route themselves; tell the MPI library through its own variables"},
    {"cpu-set", "start convene under `taskset`: it binds only within the CPUs that it is given"},
    {"cpu-list", "start convene under `taskset`: it binds only within the CPUs that it is given"},
    {"nooversubscribe", "give hosts max_slots=N in the hostfile"},
};

std::string_view look_up(Table table, std::string_view key, std::string_view otherwise) {
  const auto found = std::ranges::find(table, key, &Table::value_type::first);
  return found == table.end() ? otherwise : found->second;
}

std::string_view without_dashes(std::string_view word) {
  if (word.starts_with("--")) return word.substr(2);
  return word.substr(word.empty() ? 0 : 1);
}

const Option& find_flag(std::string_view name, std::string_view typed) {
  std::vector<std::span<const Option>> tables = {help_options()};
  for (const OptionGroup& group : kGroups) tables.push_back(group.options);
  std::vector<std::string_view> names;
  for (const std::span<const Option> table : tables) {
    for (const Option& flag : table) {
      const bool is_it =
          name == without_dashes(flag.short_name()) || name == without_dashes(flag.long_name());
      if (is_it && !name.empty()) return flag;
      names.push_back(flag.name());
    }
  }
  fail("{} is not supported{}\n{}", excerpt(typed), suggestion(typed, names),
       look_up(kAdvice, name, "`convene-mpiexec --help-all` lists the flags"));
}

std::string take_value(std::span<const std::string>& words, std::string_view typed,
                       const Option& flag) {
  if (words.empty()) fail("{0} needs a value: {0} {1}", typed, flag.value);
  const std::string& value = words.front();
  words = words.subspan(1);
  return value;
}

// Moves the flag at the front of `words` to `section`, as flags.h spells it.
void take_flag(std::span<const std::string>& words, Words& section) {
  const std::string_view typed = variable_name(words.front());
  std::string word(look_up(kAliases, without_dashes(typed), without_dashes(typed)));
  word += words.front().substr(typed.size());
  words = words.subspan(1);
  const std::string_view name = variable_name(word);
  const Option& flag = find_flag(name, typed);
  section.emplace_back(flag.name());
  if (flag.value.empty() && name != word) fail("{} takes no value", typed);
  if (flag.value.empty()) return;
  std::string value = name != word ? word.substr(name.size() + 1) : take_value(words, typed, flag);
  if (flag.value == "NAME VALUE" && value.find('=') == std::string::npos) {
    value += '=' + take_value(words, typed, flag);
  }
  section.push_back(std::move(value));
}

void add_sections(std::span<const std::string> words, std::vector<Arguments>& sections) {
  for (;;) {
    Words section;
    while (!words.empty() && words[0].starts_with('-') && words[0] != "--") {
      take_flag(words, section);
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
std::vector<Arguments> read_config_file(const std::string& path) {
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
      add_sections(words, sections);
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

std::vector<Arguments> read_sections(std::span<const std::string> words) {
  std::vector<Arguments> sections;
  add_sections(words, sections);
  if (!sections[0].has("--configfile")) return sections;
  if (sections.size() > 1 || !sections[0].operands().empty()) {
    fail("with -configfile, the programs come from the file alone");
  }
  for (Arguments& section : read_config_file(sections[0].text("--configfile"))) {
    sections.push_back(std::move(section));
  }
  return attach_lone_flags(sections);
}

}  // namespace convene::mpiexec
