// Manual pages, in man(7)'s macros.
#include <fmt/core.h>

#include <algorithm>

#include "client/cli/dispatch.h"
#include "client/cli/options/arguments.h"
#include "client/cli/options/help.h"
#include "client/manual/manual.h"
#include "common/base/text.h"
#include "config.h"

namespace convene::manual {
namespace {

// One line that troff prints as it is, so that it can be pasted into a shell.
std::string line(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped + '\n';
}

std::string head(std::string_view name, std::string_view summary, std::string_view synopsis) {
  return fmt::format(
      ".TH {} 1 \"\" \"{}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}.SH SYNOPSIS\n{}",
      name, PACKAGE_STRING, name, line(summary), line(synopsis));
}

std::string entry(std::string_view name, std::string_view value, std::string_view meaning) {
  return fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}", trim(line(name)), value.empty() ? "" : " ",
                     trim(line(value)), line(meaning));
}

std::string entries(std::string_view title, std::span<const Option> options) {
  std::string text = ".SS " + line(title);
  for (const Option& option : options) text += entry(option.spellings, option.value, option.help);
  return text;
}

std::string examples(std::string_view commands) {
  if (commands.empty()) return "";
  std::string text = ".SH EXAMPLES\n.EX\n";
  for (const std::string_view command : split(trim(commands), '\n')) text += line(command);
  return text + ".EE\n";
}

std::string see_also(std::string_view page) {
  return fmt::format(
      ".SH SEE ALSO\n.BR {} (1)\n.PP\nThe full manual is in\n.I share/doc/convene\n"
      "of the installation.\n",
      page);
}

}  // namespace

std::string page_name(const Command& command) {
  std::string name = fmt::format("convene-{}", command.name);
  std::ranges::replace(name, ' ', '-');
  return name;
}

std::string overview_page() {
  std::string text = head("convene", "Start parallel jobs, and see what they are doing",
                          "convene COMMAND [OPTION...]");
  text += ".SH COMMANDS\n";
  for (const Command* command : all_commands()) {
    text += entry(command->name, "",
                  fmt::format("{}; see {}(1)", command->summary, page_name(*command)));
  }
  return text + see_also("convened");
}

std::string command_page(const Command& command) {
  std::string text = head(page_name(command), command.summary, synopsis_of(command));
  text += ".SH OPTIONS\n";
  for (const OptionGroup& group : command.groups) text += entries(group.title, group.options);
  return text + entries("Help", help_options()) + examples(command.examples) + see_also("convene");
}

// The help is a line of usage, a description, and then options, which are indented.
std::string daemon_page(std::string_view help) {
  const auto lines = split(trim(help), '\n');
  std::string description;
  std::string options;
  for (const std::string_view text : std::span(lines).subspan(1)) {
    if (text.starts_with("  -")) {
      const std::size_t gap = std::min(text.find("  ", 2), text.size());
      options += entry(trim(text.substr(0, gap)), "", trim(text.substr(gap)));
    } else if (!text.empty()) {
      (options.empty() ? description : options) += line(trim(text));
    }
  }
  return head("convened", "The per-host daemon of convene",
              lines[0].substr(lines[0].find(' ') + 1)) +
         ".SH DESCRIPTION\n" + description + ".SH OPTIONS\n" + options + see_also("convene");
}

}  // namespace convene::manual
