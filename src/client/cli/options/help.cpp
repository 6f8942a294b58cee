#include "client/cli/options/help.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kOptionWidth = 26;
// They get no line of their own, so that the overview fits a screen.
constexpr std::string_view kRareCommands[] = {"kvs",   "peers",   "grow",
                                              "drain", "mpiexec", "torchrun"};

std::string describe(const Option& option) {
  const std::string left = fmt::format("{} {}", option.spellings, option.value);
  if (left.size() <= kOptionWidth)
    return fmt::format("  {:{}} {}\n", left, kOptionWidth, option.help);
  return fmt::format("  {}\n  {:{}} {}\n", left, "", kOptionWidth, option.help);
}

std::string examples_section(std::string_view examples) {
  if (examples.empty()) return "";
  std::string text = "\nExamples:\n";
  for (const std::string_view line : split(trim(examples), '\n')) {
    text += fmt::format("  {}\n", line);
  }
  return text;
}

}  // namespace

std::string overview(std::span<const Command* const> commands) {
  std::string text = "Usage: convene COMMAND [OPTION...]    (`convene COMMAND --help` says more)\n";
  std::vector<std::string> others;
  for (const Command* command : commands) {
    if (std::ranges::count(kRareCommands, command->name) > 0) {
      others.emplace_back(command->name);
    } else {
      text += fmt::format("  {:14} {}\n", command->name, command->summary);
    }
  }
  text += "Also: " + join(others, ", ") + '\n';
  return text + examples_section("convene run -n 8 -H node1,node2 ./app");
}

std::string synopsis_of(const Command& command) {
  return fmt::format("convene {}{}{}{}", command.name, command.groups.empty() ? "" : " [OPTION...]",
                     command.operands.empty() ? "" : " ", command.operands);
}

std::string help_of(const Command& command, bool everything) {
  std::string listed;
  std::size_t left_out = 0;
  for (const OptionGroup& group : command.groups) {
    if (everything) listed += fmt::format("\n{}:\n", group.title);
    for (const Option& option : group.options) {
      if (everything || option.common) {
        listed += describe(option);
      } else {
        ++left_out;
      }
    }
  }
  if (left_out > 0) listed += describe({"--help-all", "", "Show the other options too"});
  if (!everything && !listed.empty()) listed.insert(0, "\n");
  return fmt::format("Usage: {}\n{}.\n{}{}", synopsis_of(command), command.summary, listed,
                     examples_section(command.examples));
}

}  // namespace convene
