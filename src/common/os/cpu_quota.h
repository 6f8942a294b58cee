// A container is often given a share of the CPUs' time, and still sees them all.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace convene {

// In CPUs, rounded up: the tightest quota of this process's control groups, version 1 or 2.
std::optional<std::uint32_t> cpu_quota();
// `groups` is as in /proc/self/cgroup, and `mount` as /sys/fs/cgroup.
std::optional<std::uint32_t> cpu_quota_of(std::string_view groups, const std::string& mount);

// How many CPUs this process can keep busy: those that it may run on, or its quota if that is less.
std::uint32_t cpu_allowance();

}  // namespace convene
