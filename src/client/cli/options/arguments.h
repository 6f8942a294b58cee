#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/options/options.h"
#include "common/base/ids.h"

namespace convene {

// A command's words, sorted into options and operands. Options are named with their dashes, as in
// has("--json"). Whatever is malformed throws an Error that names the option.
class Arguments {
 public:
  Arguments(const Command& command, std::span<const std::string> words);

  bool has(std::string_view name) const { return !all(name).empty(); }
  std::vector<std::string> all(std::string_view name) const;

  // These give the last value, or `otherwise` if the option is absent.
  std::string text(std::string_view name, std::string_view otherwise = {}) const;
  std::uint32_t number(std::string_view name, std::uint32_t otherwise = 0, std::uint32_t least = 1,
                       std::uint32_t most = UINT32_MAX) const;
  // Reads "1.5", "90s", "10m" or "2h".
  Millis duration(std::string_view name, Millis otherwise) const;
  // One of the words that the option's table entry lists as "a|b|c".
  std::string choice(std::string_view name, std::string_view otherwise = {}) const;

  const std::vector<std::string>& operands() const { return operands_; }
  // Refuses an empty one, so that `convene kill "$UNSET"` is not taken for `convene kill`.
  std::string operand(std::size_t index, std::string_view otherwise = {}) const;
  const Command& command() const { return *command_; }
  // What follows "convene" on a command line that means the same.
  std::vector<std::string> words() const;

  // Takes on the options of `other` as if they had been typed here.
  void adopt_options(const Arguments& other);
  // The first of `sections`, with the options of them all.
  static Arguments merge(const std::vector<Arguments>& sections);

 private:
  struct Given {
    const Option* option;
    std::string value;
  };

  std::size_t take_option(std::span<const std::string> words);
  const Given* last(std::string_view name) const;

  const Command* command_;
  std::vector<Given> given_;
  std::vector<std::string> operands_;
};

// --help and --help-all, which every command takes.
std::span<const Option> help_options();

std::optional<Millis> parse_duration(std::string_view text);

// "; did you mean X?" for the nearest candidate, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string_view>& candidates);

}  // namespace convene
