#include "common/os/text_file.h"

#include <iconv.h>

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

// Null for UTF-8. Without a mark, the zero bytes around the first letter tell.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return "UTF-16BE";
  return nullptr;
}

std::string to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail("this system cannot convert {}; save it as UTF-8", encoding);
  }
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) fail("it starts as {} but does not go on so; save it as UTF-8", encoding);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string clean_text(std::string bytes) {
  if (const char* encoding = wide_encoding_of(bytes)) bytes = to_utf8(std::move(bytes), encoding);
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
