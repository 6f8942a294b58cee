// Commands and their options, as data. The parser, --help, the manual pages and the shell
// completions all read these tables.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace convene {

class Arguments;

struct Option {
  // "-n", "--label" or "-H, --hosts". Arguments knows the option by any of them.
  std::string_view spellings;
  std::string_view value;  // "LIST", or "all|none"; empty for a switch
  std::string_view help;   // at most 50 columns
  bool common = true;      // listed by --help, not only by --help-all

  std::string_view short_name() const;  // "-H", or empty
  std::string_view long_name() const;   // "--hosts", or empty
  std::string_view name() const { return long_name().empty() ? short_name() : long_name(); }
};

struct OptionGroup {
  std::string_view title;
  std::span<const Option> options;
};

inline std::vector<const Option*> options_in(std::span<const OptionGroup> groups) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

inline constexpr Option kJsonOption{"--json", "", "Print JSON"};
inline constexpr OptionGroup kOnlyJsonOption[] = {{"Options", {&kJsonOption, 1}}};

enum class Operands {
  anywhere,     // options may follow them
  end_options,  // the first is a program, and what follows is its own
  raw,          // the command reads all of its words itself
};

// Define one as `extern constinit const Command kPsCommand{...}`, and list it in dispatch.cpp.
struct Command {
  std::string_view name;      // "ps", or "fabric check"
  std::string_view operands;  // "[JOB]"
  std::string_view summary;   // at most 60 columns
  std::span<const OptionGroup> groups;
  std::string_view examples;  // a command on each line
  int (*main)(const Arguments&);
  std::size_t max_operands = 0;
  Operands style = Operands::anywhere;
  // Said of an unknown option that is like none of its own, since it may be a habit from elsewhere.
  std::string_view advice;
  // It also takes this command's options, which its own help does not list.
  const Command* accepts_options_of = nullptr;
};

inline constexpr std::size_t kAnyNumber = -1;

}  // namespace convene
