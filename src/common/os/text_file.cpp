#include "common/os/text_file.h"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

using namespace std::string_view_literals;

struct Substitution {
  std::string_view from;
  std::string_view to;
};

constexpr Substitution kSubstitutions[] = {
    {"\r\r\n", "\n"}, {"\r\n", "\n"},  {"\r", "\n"},    {"\x1a", ""},    {"\ufeff", ""},
    {"\u200b", ""},   {"\u00a0", " "}, {"\u202f", " "}, {"\u3000", " "},
};

// Not iconv, which loads its converters at run time: the launcher is linked statically.
template <class Unit>
std::string from_wide(std::string bytes, std::endian order) {
  if (bytes.size() % sizeof(Unit) != 0) throw utf8::not_enough_room();
  for (char* unit = bytes.data(); order != std::endian::native && unit != &bytes[bytes.size()];
       unit += sizeof(Unit)) {
    std::reverse(unit, unit + sizeof(Unit));
  }
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  if constexpr (sizeof(Unit) == 2) {
    return utf8::utf16to8(units);
  } else {
    return utf8::utf32to8(units);
  }
}

std::string to_utf8(std::string bytes) try {
  using enum std::endian;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return from_wide<char32_t>(bytes, little);
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return from_wide<char32_t>(bytes, big);
  if (bytes.starts_with("\xff\xfe")) return from_wide<char16_t>(bytes, little);
  if (bytes.starts_with("\xfe\xff")) return from_wide<char16_t>(bytes, big);
  return bytes;
} catch (const utf8::exception&) {
  fail("it is not in the encoding that its byte-order mark names; save it as UTF-8");
}

void require_utf8(const std::string& text) {
  const std::size_t fault = std::min(text.find('\0'), utf8::find_invalid(text));
  if (fault == std::string::npos) return;
  fail("line {} is not text in UTF-8; save the file as UTF-8",
       1 + std::ranges::count(std::string_view(text).substr(0, fault), '\n'));
}

}  // namespace

std::string clean_text(std::string bytes) {
  std::string text = to_utf8(std::move(bytes));
  require_utf8(text);
  // No substitution is longer than what it replaces, so this works in place.
  char* end = text.data();
  for (std::string_view rest = text; !rest.empty();) {
    const char first = rest[0];
    const auto starts = [&](const Substitution& each) {
      return each.from[0] == first && rest.starts_with(each.from);
    };
    const bool is_plain = (first >= ' ' && first <= '~') || first == '\n';
    const auto* found =
        is_plain ? std::end(kSubstitutions) : std::ranges::find_if(kSubstitutions, starts);
    if (found == std::end(kSubstitutions)) {
      *end++ = first;
      rest.remove_prefix(1);
    } else {
      end = std::ranges::copy(found->to, end).out;
      rest.remove_prefix(found->from.size());
    }
  }
  text.resize(end - text.data());
  return text;
}

std::string read_text_file(const std::string& path, std::string_view what) {
  const std::string failure = fmt::format("cannot read the {} {}", what, printable(path));
  std::optional<std::string> bytes = read_file(path, limits::kTextFile + 1);
  if (bytes && bytes->size() > limits::kTextFile) {
    fail("{}: it is larger than {} MiB", failure, limits::kTextFile / limits::kMiB);
  }
  if (!bytes) fail_errno(failure);
  try {
    return clean_text(std::move(*bytes));
  } catch (const Error& error) {
    fail("{}: {}", failure, error.what());
  }
}

}  // namespace convene
