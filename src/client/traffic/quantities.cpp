// The launcher links this file, so it calls nothing in libm, which every start would then load.
#include "client/traffic/quantities.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr Unit kSizeUnits[] = {{"", 1},         {"b", 1},        {"k", 0x1p10},   {"m", 0x1p20},
                               {"g", 0x1p30},   {"ki", 0x1p10},  {"mi", 0x1p20},  {"gi", 0x1p30},
                               {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"kb", 1e3},
                               {"mb", 1e6},     {"gb", 1e9}};
constexpr Unit kCountUnits[] = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}};
constexpr Unit kBinaryPrefixes[] = {{"ki", 0x1p10}, {"mi", 0x1p20}, {"gi", 0x1p30}};
constexpr Unit kLatencyUnits[] = {{"", 1},   {"ns", 1e-3}, {"us", 1},
                                  {"µs", 1}, {"ms", 1e3},  {"s", 1e6}};
// In bytes a second. Case matters here: a "b" is a bit.
constexpr Unit kBandwidthEndings[] = {{"B/s", 1},     {"Bps", 1},     {"bit/s", 0.125},
                                      {"bit", 0.125}, {"b/s", 0.125}, {"bps", 0.125}};
constexpr double kLargestNumber = 1e15;

// The number that starts `text`, times the scale of the unit that follows it.
std::optional<double> scaled(std::string_view text, std::span<const Unit> units) {
  text = trim(text);
  // Not from_chars, which would have every start of the launcher load libm.
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789.eE+-")));
  char* stop = nullptr;
  const double number = strtod(digits.c_str(), &stop);
  if (stop == digits.c_str() || number < 0) return std::nullopt;
  const std::string unit = lower_case(trim(text.substr(stop - digits.c_str())));
  const auto found = std::ranges::find(units, unit, &Unit::name);
  if (found == units.end() || number * found->scale > kLargestNumber) return std::nullopt;
  return number * found->scale;
}

std::optional<std::uint64_t> whole(std::optional<double> number) {
  constexpr double kSlack = 1e-6;
  if (!number) return std::nullopt;
  const auto rounded = static_cast<std::uint64_t>(*number + kSlack);
  return *number - static_cast<double>(rounded) > kSlack ? std::nullopt : std::optional(rounded);
}

[[noreturn]] void refuse(std::string_view text, std::string_view wanted) {
  fail("'{}' is not {}", excerpt(text), wanted);
}

double positive(std::optional<double> number, std::string_view text, std::string_view wanted) {
  if (!number || *number <= 0) refuse(text, wanted);
  return *number;
}

std::optional<double> bytes_per_second(std::string_view text) {
  for (const Unit& ending : kBandwidthEndings) {
    if (!text.ends_with(ending.name)) continue;
    text.remove_suffix(ending.name.size());
    std::optional<double> amount = scaled(text, kCountUnits);
    if (!amount) amount = scaled(text, kBinaryPrefixes);
    return amount ? std::optional(*amount * ending.scale) : std::nullopt;
  }
  return std::nullopt;
}

std::uint32_t parse_depth(std::string_view text) {
  const auto depth = parse_number<std::uint32_t>(trim(text));
  if (!depth || *depth == 0 || *depth > kLargestDepth) {
    refuse(text, fmt::format("a depth from 1 to {}", kLargestDepth));
  }
  return *depth;
}

template <class Number>
std::vector<Number> parse_series(std::string_view text, Number (*parse_one)(std::string_view)) {
  std::vector<Number> series;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dots = item.find("..");
    const std::size_t mark = dots != item.npos ? dots : item.find_first_of("-:", 1);
    if (mark == item.npos) {
      series.push_back(parse_one(item));
      continue;
    }
    const Number first = parse_one(item.substr(0, mark));
    const Number last = parse_one(item.substr(mark + (mark == dots ? 2 : 1)));
    if (first > last) refuse(item, "a range from a smaller value to a larger one");
    for (Number value = first; value < last; value *= 2) series.push_back(value);
    series.push_back(last);
  }
  return series;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const auto size = whole(scaled(text, kSizeUnits));
  if (!size) refuse(text, "a whole number of bytes, such as 4096, 4k or 1MiB");
  if (*size == 0 || *size > kLargestSize) refuse(text, "a size from 1 byte to 1GiB");
  return *size;
}

std::vector<std::uint64_t> parse_sizes(std::string_view text) {
  return parse_series(text, parse_size);
}

std::vector<std::uint32_t> parse_depths(std::string_view text) {
  return parse_series(text, parse_depth);
}

std::uint64_t parse_count(std::string_view text) {
  const auto count = whole(scaled(text, kCountUnits));
  if (!count || *count == 0) refuse(text, "a count from 1 up, such as 1000 or 10k");
  return *count;
}

double parse_latency_us(std::string_view text) {
  return positive(scaled(text, kLatencyUnits), text, "a latency, such as 5us or 1ms");
}

double parse_mb_per_s(std::string_view text) {
  if (const auto megabytes = scaled(text, std::span(kCountUnits, 1)); megabytes > 0.0) {
    return *megabytes;
  }
  return positive(bytes_per_second(text), text, "a bandwidth, such as 900MB/s or 100Gbit/s") / 1e6;
}

Rate parse_rate(std::string_view text) {
  constexpr std::string_view kWanted = "a rate, such as 10k (operations a second) or 100MB/s";
  if (const auto bytes = bytes_per_second(text)) {
    return {.bytes_per_s = positive(bytes, text, kWanted)};
  }
  const std::string_view count = text.substr(0, text.size() - (text.ends_with("/s") ? 2 : 0));
  return {.ops_per_s = positive(scaled(count, kCountUnits), text, kWanted)};
}

double parse_factor(std::string_view text) {
  if (text == "off") return 0;
  constexpr Unit kTimes[] = {{"", 1}, {"x", 1}};
  const auto factor = scaled(text, kTimes);
  if (!factor || *factor <= 1) refuse(text, "a factor above 1, or 'off'");
  return *factor;
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::string_view kUnits[] = {"", "KiB", "MiB", "GiB"};
  std::size_t unit = 0;
  for (; unit + 1 < std::size(kUnits) && bytes != 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

std::string format_figure(double value) {
  if (value <= 0) return "0";
  int decimals = 0;
  for (double shifted = value; shifted < 100 && decimals < 6; shifted *= 10) ++decimals;
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace convene::traffic
