#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convene {

// The whole of `text` as a decimal integer, or nothing.
template <class Integer>
std::optional<Integer> parse_number(std::string_view text) {
  Integer number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);
// Of ASCII letters only.
std::string lower_case(std::string_view text);
// "node1" of "node1.example.org". An address stays whole.
std::string_view short_host_name(std::string_view host);
// What follows the last '/'.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Safe for a terminal: control characters and broken UTF-8 become \n, \x1b and so on.
std::string printable(std::string_view text);
// The same, but it keeps the line breaks.
std::string printable_lines(std::string_view text);
// The printable start of a word that a message quotes, however long the word is.
std::string excerpt(std::string_view word);
// The words that a shell would make of `text`, by its quotes and backslashes; nothing is expanded.
// Throws if a quote is never closed.
std::vector<std::string> split_words(std::string_view text);
// One word for a POSIX shell, quoted only if it has to be.
std::string shell_quote(std::string_view word);
// "1 rank", "2 ranks"
std::string counted(std::uint64_t count, std::string_view noun);
// "SIGSEGV", or "signal 40" for one without a name.
std::string signal_name(int number);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

// The NAME of "NAME=VALUE".
inline std::string_view variable_name(std::string_view entry) {
  return entry.substr(0, entry.find('='));
}
// The last VALUE that `entries` give to `name`.
std::optional<std::string_view> find_variable(const std::vector<std::string>& entries,
                                              std::string_view name);
// Makes that the only entry for `name`.
void set_variable(std::vector<std::string>& entries, std::string_view name, std::string_view value);
// Puts `first` at the front of a list such as PATH.
inline std::string ahead_in_path(std::string_view first, std::string_view list) {
  return std::string(first) + (list.empty() ? "" : ":") + std::string(list);
}

}  // namespace convene
