#include "common/os/text_file.h"

#include <algorithm>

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

struct WideEncoding {
  std::size_t unit_size;
  bool is_little_endian;
};

// Nothing for UTF-8. Without a mark, the zero bytes around the first letter tell.
std::optional<WideEncoding> wide_encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return {{4, true}};
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return {{4, false}};
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return {{2, true}};
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return {{2, false}};
  return std::nullopt;
}

void append_utf8(std::string& text, char32_t code) {
  const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr char32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeads[continuations] | code >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
  }
}

// Not iconv, which loads its converters at run time: the launcher is linked statically.
std::string to_utf8(std::string_view bytes, WideEncoding encoding) {
  const auto require = [&](bool is_well_formed) {
    if (is_well_formed) return;
    fail("it starts as UTF-{}{} but does not go on so; save it as UTF-8", 8 * encoding.unit_size,
         encoding.is_little_endian ? "LE" : "BE");
  };
  const auto take_unit = [&] {
    require(bytes.size() >= encoding.unit_size);
    char32_t unit = 0;
    for (std::size_t i = 0; i < encoding.unit_size; ++i) {
      const std::size_t at = encoding.is_little_endian ? encoding.unit_size - 1 - i : i;
      unit = unit << 8 | static_cast<unsigned char>(bytes[at]);
    }
    bytes.remove_prefix(encoding.unit_size);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if (encoding.unit_size == 2 && code >= 0xd800 && code < 0xdc00) {
      const char32_t low = take_unit();
      require(low >= 0xdc00 && low < 0xe000);
      code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    require(code <= 0x10ffff && (code < 0xd800 || code >= 0xe000));
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string clean_text(std::string bytes) {
  if (const auto encoding = wide_encoding_of(bytes)) bytes = to_utf8(bytes, *encoding);
  if (bytes.find('\0') != std::string::npos) fail("it is not text");
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    Substitution step = {rest.substr(0, 1), rest.substr(0, 1)};
    if (rest[0] < ' ' || rest[0] > '~') {
      const auto* found = std::ranges::find_if(
          kSubstitutions, [&](const Substitution& each) { return rest.starts_with(each.from); });
      if (found != std::end(kSubstitutions)) step = *found;
    }
    text += step.to;
    rest.remove_prefix(step.from.size());
  }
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
