#include "client/cli/plan/slurm_gpus.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::uint32_t kMostMapEntries = 1 << 16;

// Gives whether `text` had the prefix.
bool drop_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::uint32_t gpu_number(std::string_view text) {
  const auto number = parse_number<std::uint32_t>(text);
  if (!number || *number > kMostMapEntries)
    fail("'{}' is not a number of GPUs or tasks", excerpt(text));
  return *number;
}

// "2", or with types, "a100:1,v100:1". A type without a count is one.
std::uint32_t count_gpus_in(std::string_view list) {
  std::uint32_t count = 0;
  for (const std::string_view item : split(list, ',')) {
    count += parse_number<std::uint16_t>(item.substr(item.find_last_of(":=") + 1)).value_or(1);
  }
  return count;
}

IndexSet gpus_in_mask(std::string_view text) {
  drop_prefix(text, "0x");
  std::uint64_t mask = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mask, 16);
  if (error != std::errc() || end != text.data() + text.size() || mask == 0) {
    fail("'{}' is not a mask of GPUs", excerpt(text));
  }
  IndexSet gpus;
  for (std::uint32_t bit = 0; bit < 64; ++bit) {
    if ((mask >> bit & 1) != 0) gpus.add(bit);
  }
  return gpus;
}

// "0*2,1" is 0, 0, 1.
std::vector<IndexSet> read_gpu_map(std::string_view list, bool has_masks) {
  std::vector<IndexSet> map;
  for (const std::string_view item : split(list, ',')) {
    const std::size_t star = item.find('*');
    const std::string_view entry = item.substr(0, star);
    const std::uint32_t times =
        star == std::string_view::npos ? 1 : gpu_number(item.substr(star + 1));
    if (map.size() + times > kMostMapEntries) fail("it has more than {} entries", kMostMapEntries);
    map.insert(map.end(), times,
               has_masks ? gpus_in_mask(entry) : IndexSet::only(gpu_number(entry)));
  }
  return map;
}

std::optional<wire::TaskGpus> read_gpu_bind(std::string_view how) try {
  drop_prefix(how, "verbose,");
  if (how == "none") return std::nullopt;
  if (how == "closest") return wire::TaskGpus{.closest = true};
  if (drop_prefix(how, "per_task:")) return wire::TaskGpus{.per_task = gpu_number(how)};
  if (drop_prefix(how, "single:")) return wire::TaskGpus{.tasks_per_gpu = gpu_number(how)};
  if (drop_prefix(how, "map_gpu:") || drop_prefix(how, "map:")) {
    return wire::TaskGpus{.map = read_gpu_map(how, false)};
  }
  if (drop_prefix(how, "mask_gpu:") || drop_prefix(how, "mask:")) {
    return wire::TaskGpus{.map = read_gpu_map(how, true)};
  }
  fail("'{}' is not known", excerpt(how));
} catch (const Error& error) {
  fail("cannot follow Slurm's --gpu-bind: {}\ngive --gpus-per-rank instead", error.what());
}

// What follows the name in the GPUs' item of a list such as "cpu=4,gres/gpu=1".
std::string_view gpu_item_of(std::string_view list, char separator) {
  for (std::string_view item : split(list, separator)) {
    if (!drop_prefix(item, "gres/")) drop_prefix(item, "gres:");
    if (drop_prefix(item, "gpu:") || drop_prefix(item, "gpu=")) return item;
  }
  return {};
}

}  // namespace

std::optional<wire::TaskGpus> find_task_gpus(const std::vector<std::string>& environment,
                                             std::string_view suffix) {
  const auto value_of = [&](std::string_view name) {
    return find_variable(environment, fmt::format("SLURM_{}{}", name, suffix)).value_or("");
  };
  for (const std::string_view how :
       {value_of("GPU_BIND"), gpu_item_of(value_of("TRES_BIND"), '+')}) {
    if (!how.empty()) return read_gpu_bind(how);
  }
  if (const auto tasks = parse_number<std::uint16_t>(value_of("NTASKS_PER_GPU")); tasks > 0) {
    return wire::TaskGpus{.tasks_per_gpu = *tasks};
  }
  for (const std::string_view list :
       {value_of("GPUS_PER_TASK"), gpu_item_of(value_of("TRES_PER_TASK"), ',')}) {
    if (!list.empty() && count_gpus_in(list) > 0)
      return wire::TaskGpus{.per_task = count_gpus_in(list)};
  }
  return std::nullopt;
}

}  // namespace convene
