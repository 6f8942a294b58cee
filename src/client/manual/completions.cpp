#include <fmt/core.h>

#include "client/cli/dispatch.h"
#include "client/cli/options/arguments.h"
#include "client/manual/manual.h"
#include "common/base/text.h"

namespace convene::manual {
namespace {

std::string kind_of_value(const Option& option) {
  if (option.value == "FILE") return "file";
  if (option.value == "DIR") return "directory";
  if (option.value == "COMMAND") return "program";
  if (option.value == "LIST") return "host";
  std::string words;
  for (const std::string_view choice : split(option.value, '|')) {
    if (!choice.empty() && choice == lower_case(choice)) words += fmt::format(" {}", choice);
  }
  return words.empty() ? "other" : "word" + words;
}

std::string_view kind_of_operand(const Command& command) {
  if (command.operands.find("PROGRAM") != std::string_view::npos) return "program";
  return command.operands.find("JOB") != std::string_view::npos ? "job" : "other";
}

std::string row(const Command& command, std::string_view flag, std::size_t count,
                std::string_view kind, std::string_view help) {
  return shell_quote(fmt::format("{}|{}|{}|{}|{}", command.name, flag, count, kind, help)) +
         " \\\n";
}

std::string rows(const Command& command, std::span<const Option> options) {
  std::string text;
  for (const Option& option : options) {
    const std::size_t count = option.value.empty() ? 0 : split(option.value, ' ').size();
    for (const std::string_view flag : split(option.spellings, ',')) {
      text += row(command, trim(flag), count, kind_of_value(option), option.help);
    }
  }
  return text;
}

}  // namespace

std::string completion_table() {
  std::string table;
  for (const Command* command : all_commands()) {
    table += row(*command, "", 0, kind_of_operand(*command), command->summary);
    for (const OptionGroup& group : command->groups) table += rows(*command, group.options);
    table += rows(*command, help_options());
  }
  return table;
}

}  // namespace convene::manual
