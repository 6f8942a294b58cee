#include "daemon/topo/gpus.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene::topo {
namespace {

using Environment = std::vector<std::string>;

constexpr std::string_view kCuda = "CUDA_VISIBLE_DEVICES";
constexpr std::string_view kHip = "HIP_VISIBLE_DEVICES";
constexpr std::string_view kRocr = "ROCR_VISIBLE_DEVICES";
constexpr std::string_view kLevelZero = "ZE_AFFINITY_MASK";

// The inherited lists that a vendor's runtime applies, in order: HIP counts within ROCr's list, and
// reads CUDA's variable when its own is not set.
std::vector<std::string_view> filters_of(Vendor vendor, const Environment& environment) {
  std::vector<std::string_view> filters = {vendor == Vendor::nvidia ? kCuda : kLevelZero};
  if (vendor == Vendor::amd) filters = {kRocr, find_variable(environment, kHip) ? kHip : kCuda};
  std::erase_if(filters, [&](std::string_view name) { return !find_variable(environment, name); });
  return filters;
}

// Slurm sets every vendor's variable, so the hardware decides where it can.
Vendor choose_vendor(const Machine& machine, const Environment& environment) {
  constexpr Vendor kVendors[] = {Vendor::nvidia, Vendor::amd, Vendor::intel};
  return std::ranges::max(kVendors, {}, [&](Vendor vendor) {
    return std::pair(!filters_of(vendor, environment).empty(),
                     std::ranges::count(machine.gpus, vendor, &Gpu::vendor) > 0);
  });
}

// The variables that follow `variable` if they were inherited with the same list. Slurm gives a
// task the same list in all of them, and PyTorch insists that CUDA's and HIP's agree. On AMD's GPUs
// the others apply one after another, so narrowing two would leave nothing.
std::vector<std::string_view> twins_of(std::string_view variable, Vendor vendor) {
  if (vendor != Vendor::amd) return {kCuda, kHip, kRocr, kLevelZero, "GPU_DEVICE_ORDINAL"};
  if (variable == kRocr) return {};
  return {kCuda, kHip};
}

}  // namespace

VisibleGpus::VisibleGpus(const Machine& machine, const Environment& environment) {
  const Vendor vendor = choose_vendor(machine, environment);
  std::vector<Gpu> installed = machine.gpus;
  std::erase_if(installed, [&](const Gpu& gpu) { return gpu.vendor != vendor; });
  for (const Gpu& gpu : installed) {
    const std::string number = std::to_string(devices_.size());
    devices_.push_back({number, number, gpu.near});
  }

  std::string_view variable = vendor == Vendor::nvidia ? kCuda
                              : vendor == Vendor::amd  ? kRocr
                                                       : kLevelZero;
  for (const std::string_view filter : filters_of(vendor, environment)) {
    variable = filter;
    narrow(variable, *find_variable(environment, variable), installed);
  }
  variables_.emplace_back(variable);
  for (const std::string_view twin : twins_of(variable, vendor)) {
    if (twin != variable && !inherited_.empty() &&
        find_variable(environment, twin) == find_variable(environment, variable)) {
      variables_.emplace_back(twin);
    }
  }
  // An inherited list was written for the order that CUDA has now.
  needs_bus_order_ = vendor == Vendor::nvidia && inherited_.empty() &&
                     !find_variable(environment, "CUDA_DEVICE_ORDER");
}

void VisibleGpus::narrow(std::string_view variable, std::string_view list,
                         const std::vector<Gpu>& installed) {
  inherited_ = fmt::format("{}={}", variable, list);
  std::vector<Device> kept;
  for (std::string_view name : split(list, ',')) {
    name = trim(name);
    // The runtimes stop at the first entry that is no device, as in "-1".
    if (name.empty() || name.starts_with('-') || name == "NoDevFiles") break;
    if (std::ranges::count(kept, name, &Device::name) > 0) continue;
    Device& device = kept.emplace_back(Device{std::string(name), std::string(name), {}});
    // Level Zero writes a tile as DEVICE.TILE.
    const std::size_t tile = std::min(name.find('.'), name.size());
    const auto index = parse_number<std::size_t>(name.substr(0, tile));
    if (index && *index < devices_.size()) {
      device.id = devices_[*index].id + device.name.substr(tile);
      device.near = devices_[*index].near;
    }
    for (std::size_t i = 0; i < installed.size() && !index; ++i) {
      if (!installed[i].uuid.starts_with(name)) continue;
      device.id = std::to_string(i);
      device.near = installed[i].near;
    }
  }
  devices_ = std::move(kept);
}

std::string VisibleGpus::describe() const {
  const std::string count = devices_.empty() ? "no GPU" : counted(devices_.size(), "GPU");
  return inherited_.empty() ? count : fmt::format("{} in {}", count, printable(inherited_));
}

std::vector<std::string> VisibleGpus::variables_for(const std::vector<std::string>& names) const {
  std::vector<std::string> entries;
  for (const std::string& variable : variables_) {
    entries.push_back(variable + '=' + join(names, ","));
  }
  if (needs_bus_order_) entries.emplace_back("CUDA_DEVICE_ORDER=PCI_BUS_ID");
  return entries;
}

}  // namespace convene::topo
