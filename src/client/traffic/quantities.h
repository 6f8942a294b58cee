// Numbers with units, as people type and read them. Each parser throws for text it cannot read.
#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

inline constexpr std::uint64_t kLargestSize = 1 << 30;
inline constexpr std::uint32_t kLargestDepth = 4096;

// "4096", "4k" and "4KiB" are the same; "4kB" is 4000.
std::uint64_t parse_size(std::string_view text);
// A list whose items are sizes or doubling ranges: "8,1k..1M".
std::vector<std::uint64_t> parse_sizes(std::string_view text);
std::vector<std::uint32_t> parse_depths(std::string_view text);
// "1000", "1e6" or "10k", which is 10,000.
std::uint64_t parse_count(std::string_view text);
// Microseconds, unless the text ends with "ns", "ms" or "s".
double parse_latency_us(std::string_view text);
// Megabytes a second, unless the text has a unit such as "GB/s", "Gbit/s" or "Gbps".
double parse_mb_per_s(std::string_view text);
// Operations a second ("5000", "10k"), or a bandwidth with its unit.
Rate parse_rate(std::string_view text);
// More than 1, or "off", which gives 0.
double parse_factor(std::string_view text);

// "8", "4KiB", "1MiB": exact, and parse_size reads it back.
std::string format_size(std::uint64_t bytes);
// Three significant digits or more, and never an exponent.
std::string format_figure(double value);

}  // namespace convene::traffic
