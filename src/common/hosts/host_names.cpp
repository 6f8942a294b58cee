#include "common/hosts/host_names.h"

#include <arpa/inet.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kLongestName = 253;
constexpr auto kNowhere = std::string_view::npos;

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_name_letter(char letter) {
  const char lower = static_cast<char>(letter | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '-' || letter == '_' ||
         letter == '.';
}

[[noreturn]] void refuse(std::string_view pattern, std::string_view why) {
  fail("'{}' is not a host name: {}", excerpt(pattern), why);
}

struct NumberRange {
  std::uint64_t first;
  std::uint64_t last;
  std::size_t width;
};

// Fixed text, then the numbers of a bracket if one follows.
struct Piece {
  std::string_view text;
  std::vector<NumberRange> ranges;
};

NumberRange parse_range(std::string_view range, std::string_view pattern) {
  const std::size_t dash = range.find('-');
  const std::string_view from = trim(range.substr(0, dash));
  const auto first = parse_number<std::uint64_t>(from);
  const auto last =
      dash == kNowhere ? first : parse_number<std::uint64_t>(trim(range.substr(dash + 1)));
  if (!first || !last) refuse(pattern, "brackets hold numbers and ranges, as in n[01-04,07]");
  if (*last < *first) refuse(pattern, fmt::format("the range {} runs backwards", excerpt(range)));
  return {*first, *last, from.size()};
}

std::vector<Piece> parse_pieces(std::string_view pattern) {
  std::vector<Piece> pieces;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (pieces.size() > kLongestName) break;  // too long already
    const std::size_t open = rest.find('[');
    Piece& piece = pieces.emplace_back(Piece{rest.substr(0, open), {}});
    if (!std::ranges::all_of(piece.text, is_name_letter)) {
      refuse(pattern, "a name has only letters, digits, '.', '-' and '_'");
    }
    if (open == kNowhere) break;
    const std::size_t close = rest.find(']', open);
    if (close == kNowhere) refuse(pattern, "its '[' is never closed");
    for (const std::string_view range : split(rest.substr(open + 1, close - open - 1), ',')) {
      piece.ranges.push_back(parse_range(range, pattern));
    }
    rest.remove_prefix(close + 1);
  }
  return pieces;
}

void check_expansion(const std::vector<Piece>& pieces, std::size_t room, std::string_view pattern) {
  double names = 1;  // cannot overflow
  std::size_t length = 0;
  for (const Piece& piece : pieces) {
    double numbers = 0;
    std::size_t width = 0;
    for (const NumberRange& range : piece.ranges) {
      numbers += static_cast<double>(range.last - range.first) + 1;
      width = std::max({width, range.width, std::to_string(range.last).size()});
    }
    names *= std::max(numbers, 1.0);
    length += piece.text.size() + width;
  }
  if (names > static_cast<double>(room)) {
    fail("'{}' takes the list past the limit of {} hosts", excerpt(pattern), limits::kHosts);
  }
  if (length > kLongestName) {
    refuse(pattern, fmt::format("it is longer than {} characters", kLongestName));
  }
}

std::vector<std::string> extend(std::vector<std::string> stems, const Piece& piece) {
  for (std::string& stem : stems) stem += piece.text;
  if (piece.ranges.empty()) return stems;
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const NumberRange& range : piece.ranges) {
      for (std::uint64_t step = 0; step <= range.last - range.first; ++step) {
        const std::string digits = std::to_string(range.first + step);
        const std::size_t zeros = range.width - std::min(range.width, digits.size());
        names.emplace_back(stem).append(zeros, '0').append(digits);
      }
    }
  }
  return names;
}

// The bytes of a numeric address; none for anything else.
std::string address_bytes(const std::string& text) {
  char bytes[sizeof(in6_addr)];
  if (inet_pton(AF_INET, text.c_str(), bytes) == 1) return {bytes, sizeof(in_addr)};
  if (inet_pton(AF_INET6, text.c_str(), bytes) == 1) return {bytes, sizeof(in6_addr)};
  return {};
}

std::vector<std::string> interface_addresses() {
  std::vector<std::string> addresses = {address_bytes("127.0.0.1"), address_bytes("::1")};
  for (const Interface& each : list_interfaces()) addresses.push_back(address_bytes(each.address));
  return addresses;
}

// The words of each line of one of the resolver's files, in lower case.
std::vector<std::vector<std::string>> resolver_lines(const char* path) {
  std::string text = lower_case(read_file(path, limits::kTextFile).value_or(""));
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::vector<std::string>> lines;
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string> words;
    for (const std::string_view word : split(line.substr(0, line.find_first_of("#;")), ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    if (!words.empty()) lines.push_back(std::move(words));
  }
  return lines;
}

}  // namespace

std::vector<std::string> expand_host_pattern(std::string_view pattern, std::size_t room) {
  const bool bracketed = pattern.starts_with('[') && pattern.ends_with(']');
  const std::string_view bare = bracketed ? pattern.substr(1, pattern.size() - 2) : pattern;
  if (pattern.empty()) fail("a host's name is missing");
  if (pattern.starts_with('-') || pattern.starts_with('.')) {
    refuse(pattern, fmt::format("it starts with '{}'", pattern[0]));
  }
  if (std::ranges::all_of(pattern, is_digit)) {
    refuse(pattern, "it is only a number; write a slot count as HOST:COUNT");
  }
  const std::vector<Piece> pieces =
      is_ipv6_address(bare) ? std::vector<Piece>{{bare, {}}} : parse_pieces(pattern);
  check_expansion(pieces, room, pattern);
  std::vector<std::string> names(1);
  for (const Piece& piece : pieces) names = extend(std::move(names), piece);
  return names;
}

void check_user_name(std::string_view user) {
  const auto is_allowed = [](char letter) { return is_name_letter(letter) || letter == '@'; };
  if (user.empty() || user.starts_with('-') || user.size() > kLongestName ||
      !std::ranges::all_of(user, is_allowed)) {
    fail("'{}' is not a user name", excerpt(user));
  }
}

bool is_ipv6_address(std::string_view text) {
  if (text.find(':') == kNowhere || text.find('\0') != kNowhere) return false;
  const std::size_t percent = text.find('%');
  if (percent != kNowhere && !std::ranges::all_of(text.substr(percent + 1), is_name_letter)) {
    return false;
  }
  return !address_bytes(std::string(text.substr(0, percent))).empty();
}

std::vector<std::string_view> split_host_list(std::string_view list) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && !in_brackets)) {
      const std::string_view item = trim(list.substr(start, at - start));
      if (!item.empty()) items.push_back(item);
      start = at + 1;
    } else if (list[at] == '[' || list[at] == ']') {
      in_brackets = list[at] == '[';
    }
  }
  return items;
}

ThisHost::ThisHost() : name_(host_name()), key_(lower_case(name_)) {}

bool ThisHost::is_called(std::string_view name) {
  const std::string key = lower_case(name);
  if (key == key_ || key == "localhost" || key == "localhost.localdomain") return true;
  if (const std::string address = address_bytes(key); !address.empty()) return has_address(address);
  if (!may_be_same_host(key, key_)) return false;
  return key.size() < key_.size() || has_whole_name(key);
}

// This host's own name has no domain, so only the resolver's files can tell whether `name` has the
// right one.
bool ThisHost::has_whole_name(const std::string& name) {
  for (const std::vector<std::string>& line : resolver_lines("/etc/hosts")) {
    if (std::ranges::count(line, name) == 0) continue;
    return std::ranges::count(line, key_) > 0 || has_address(address_bytes(line[0]));
  }
  const std::string domain = name.substr(key_.size() + 1);
  return std::ranges::any_of(resolver_lines("/etc/resolv.conf"), [&](const auto& line) {
    return (line[0] == "search" || line[0] == "domain") && line.size() > 1 && line[1] == domain;
  });
}

bool ThisHost::has_address(const std::string& address) {
  if (addresses_.empty()) addresses_ = interface_addresses();
  return std::ranges::find(addresses_, address) != addresses_.end();
}

}  // namespace convene
