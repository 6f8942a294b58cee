#include "client/cli/kubernetes/names.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene::kubernetes {
namespace {

constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kLongestName = 253;
constexpr std::string_view kUnits[] = {"",  "m",  "k",  "M",  "G",  "T",
                                       "P", "Ki", "Mi", "Gi", "Ti", "Pi"};

// Letters and digits, with any of `marks` between them.
bool is_word(std::string_view text, std::string_view marks) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !text.empty() && is_plain(text.front()) && is_plain(text.back()) &&
         std::ranges::all_of(text,
                             [&](char c) { return is_plain(c) || marks.find(c) != SIZE_MAX; });
}

bool is_label(std::string_view text) {
  return is_word(text, "-") && text == lower_case(text) && text.size() <= kLongestLabel;
}

bool is_domain(std::string_view text) {
  return text.size() <= kLongestName && std::ranges::all_of(split(text, '.'), is_label);
}

}  // namespace

std::string checked_job_name(const std::string& text, std::size_t longest) {
  if (is_label(text) && text[0] >= 'a' && text.size() <= longest) return text;
  fail(
      "--name becomes the pods' host name, so '{}' will not do\n"
      "use at most {} lower-case letters, digits and inner hyphens, with a letter first",
      excerpt(text), longest);
}

std::string checked_namespace(const std::string& text) {
  if (is_label(text)) return text;
  fail("--namespace needs lower-case letters, digits and inner hyphens, not '{}'", excerpt(text));
}

std::string checked_object_name(std::string_view option, std::string_view text) {
  if (is_domain(text)) return std::string(text);
  fail("{} needs a name of lower-case letters, digits, and inner hyphens and dots, not '{}'",
       option, excerpt(text));
}

std::string checked_image(std::string_view option, const std::string& text) {
  if (is_word(text.substr(text.starts_with('[') ? 1 : 0), "._-/:@]")) return text;
  fail("{} needs an image, such as team/train:1.2, not '{}'", option, excerpt(text));
}

std::string checked_resource_name(std::string_view text) {
  const std::size_t slash = text.find('/');
  const bool is_built_in = text == "cpu" || text == "memory" || text == "ephemeral-storage" ||
                           text.starts_with("hugepages-");
  if ((slash == SIZE_MAX ? is_built_in : is_domain(text.substr(0, slash))) &&
      is_word(text.substr(slash + 1), "._-")) {
    return std::string(text);
  }
  fail("--resource needs a name such as amd.com/gpu, not '{}'", excerpt(text));
}

std::string checked_amount(std::string_view option, std::string_view text) {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  if (is_word(number, ".") && std::ranges::count(number, '.') < 2 &&
      std::ranges::count(kUnits, text.substr(number.size())) > 0) {
    return std::string(text);
  }
  fail("{} needs an amount such as 4, 0.5 or 16Gi, not '{}'", option, excerpt(text));
}

std::string make_up_job_name(std::string_view program) {
  const std::string_view file = base_name(program);
  std::string stem = lower_case(file.substr(0, std::min<std::size_t>(file.find('.'), 40)));
  std::ranges::replace(stem, '_', '-');
  if (!is_label(stem) || stem[0] < 'a') stem = "job";
  return stem + '-' + to_hex(random_bytes(3));
}

}  // namespace convene::kubernetes
