// Fills in a Machine from hwloc, which no other file of convene-topo knows.
#include <fcntl.h>
#include <hwloc.h>

#include <algorithm>
#include <map>
#include <memory>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "daemon/topo/machine.h"

namespace convene::topo {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

constexpr hwloc_obj_type_t kTypes[kLevels] = {
    HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
    HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE,     HWLOC_OBJ_PU};

CpuSet members_of(hwloc_const_bitmap_t bitmap) {
  CpuSet members;
  for (int i = hwloc_bitmap_first(bitmap); i != -1; i = hwloc_bitmap_next(bitmap, i)) {
    members.add(i);
  }
  return members;
}

// Left to itself, hwloc silently describes this host when it cannot read the one it was given.
void choose_source(hwloc_topology_t topology) {
  const char* synthetic = getenv("HWLOC_SYNTHETIC");
  const char* file = getenv("HWLOC_XMLFILE");
  if (synthetic != nullptr && *synthetic != '\0') {
    if (hwloc_topology_set_synthetic(topology, synthetic) == 0) return;
    fail("hwloc cannot make sense of HWLOC_SYNTHETIC='{}'", excerpt(synthetic));
  }
  if (file != nullptr && *file != '\0' && hwloc_topology_set_xml(topology, file) != 0) {
    fail("hwloc cannot read HWLOC_XMLFILE={}", printable(file));
  }
}

Topology load_topology(bool with_devices) {
  // The plug-ins only add devices by loading vendors' libraries, which can take seconds.
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_gl,hwloc_opencl,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero,hwloc_pci", 0);
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) fail_errno("hwloc cannot start");
  Topology topology(raw, hwloc_topology_destroy);
  choose_source(raw);
  if (with_devices) hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(raw) != 0) fail_errno("hwloc cannot describe this host");
  return topology;
}

CpuSet usable_cpus(hwloc_topology_t topology) {
  hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
  CpuSet cpus = members_of(hwloc_topology_get_allowed_cpuset(topology));
  if (hwloc_topology_is_thissystem(topology) != 0 &&
      hwloc_get_cpubind(topology, affinity, HWLOC_CPUBIND_PROCESS) == 0) {
    cpus = cpus.intersection(members_of(affinity));
  }
  hwloc_bitmap_free(affinity);
  return cpus;
}

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(topology, type, object))) objects.push_back(object);
  return objects;
}

std::vector<Part> parts_of(hwloc_topology_t topology, hwloc_obj_type_t type, const CpuSet& cpus) {
  std::vector<Part> parts;
  CpuSet covered;  // a second kind of memory on the same CPUs is not a place of its own
  for (hwloc_obj_t object : objects_of(topology, type)) {
    const CpuSet own = members_of(object->cpuset).intersection(cpus).minus(covered);
    if (!own.empty()) parts.push_back({object->logical_index, own});
    covered.add(own);
  }
  return parts;
}

CpuSet cpus_near(hwloc_topology_t topology, hwloc_obj_t device) {
  return members_of(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
}

// The value of "NAME: VALUE" among the lines of `text`.
std::string_view field_of(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name)) return trim(line.substr(name.size()));
  }
  return {};
}

// A container or a cgroup shows every GPU on the bus, but CUDA counts only those it may open.
bool consult_nvidia_driver(hwloc_obj_t device, Gpu& gpu) {
  const auto& pci = device->attr->pcidev;
  const auto facts =
      read_file(fmt::format("/proc/driver/nvidia/gpus/{:04x}:{:02x}:{:02x}.{:x}/information",
                            pci.domain, pci.bus, pci.dev, pci.func));
  if (!facts) return false;
  gpu.uuid = field_of(*facts, "GPU UUID:");
  const std::string node = fmt::format("/dev/nvidia{}", field_of(*facts, "Device Minor:"));
  return bool(Fd(open(node.c_str(), O_RDONLY | O_CLOEXEC)));
}

std::optional<Vendor> gpu_vendor_of(hwloc_obj_t device) {
  const auto& pci = device->attr->pcidev;
  const bool is_display = pci.class_id >> 8 == 0x03;
  const bool is_accelerator = pci.class_id >> 8 == 0x12;
  if (pci.vendor_id == 0x10de && is_display) return Vendor::nvidia;
  if (pci.vendor_id == 0x1002 && (is_display || is_accelerator)) return Vendor::amd;
  if (pci.vendor_id == 0x8086 && is_display) return Vendor::intel;
  return std::nullopt;
}

std::vector<Gpu> gpus_on_the_bus(hwloc_topology_t topology) {
  std::vector<hwloc_obj_t> devices = objects_of(topology, HWLOC_OBJ_PCI_DEVICE);
  std::ranges::sort(devices, {}, [](hwloc_obj_t device) {
    const auto& pci = device->attr->pcidev;
    return std::tuple(pci.domain, pci.bus, pci.dev, pci.func);
  });
  std::vector<Gpu> gpus;
  for (hwloc_obj_t device : devices) {
    const std::optional<Vendor> vendor = gpu_vendor_of(device);
    if (!vendor) continue;
    Gpu gpu{*vendor, {}, cpus_near(topology, device)};
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
      if (const char* uuid = hwloc_obj_get_info_by_name(child, "NVIDIAUUID")) gpu.uuid = uuid;
    }
    const bool must_ask = vendor == Vendor::nvidia && hwloc_topology_is_thissystem(topology) != 0;
    if (!must_ask || consult_nvidia_driver(device, gpu)) gpus.push_back(gpu);
  }
  return gpus;
}

// Devices such as "cuda0", which a saved topology may have without the bus.
std::vector<Gpu> gpus_by_name(hwloc_topology_t topology) {
  constexpr std::pair<std::string_view, Vendor> kPrefixes[] = {{"cuda", Vendor::nvidia},
                                                               {"nvml", Vendor::nvidia},
                                                               {"rsmi", Vendor::amd},
                                                               {"ze", Vendor::intel}};
  std::map<std::pair<Vendor, unsigned>, Gpu> found;
  for (hwloc_obj_t device : objects_of(topology, HWLOC_OBJ_OS_DEVICE)) {
    const std::string_view name = device->name != nullptr ? device->name : "";
    for (const auto& [prefix, vendor] : kPrefixes) {
      if (!name.starts_with(prefix)) continue;
      if (const auto number = parse_number<unsigned>(name.substr(prefix.size()))) {
        found.try_emplace({vendor, *number}, Gpu{vendor, {}, cpus_near(topology, device)});
      }
    }
  }
  std::vector<Gpu> gpus;
  for (const auto& entry : found) gpus.push_back(entry.second);
  return gpus;
}

// Sandboxes hide the bus and offer only the device nodes.
std::vector<Gpu> gpus_in_dev() {
  std::vector<Gpu> gpus;
  for (const std::string& name : list_directory("/dev")) {
    if (name.starts_with("nvidia") && parse_number<unsigned>(name.substr(6))) gpus.emplace_back();
  }
  return gpus;
}

}  // namespace

Machine probe_machine(bool with_gpus) {
  const Topology owner = load_topology(with_gpus);
  hwloc_topology_t topology = owner.get();
  Machine machine;
  machine.is_real = hwloc_topology_is_thissystem(topology) != 0;
  machine.cpus = members_of(hwloc_topology_get_allowed_cpuset(topology));
  machine.installed_cpus = hwloc_bitmap_weight(hwloc_topology_get_complete_cpuset(topology));
  for (std::size_t i = 0; i < kLevels; ++i) {
    machine.levels[i] = parts_of(topology, kTypes[i], machine.cpus);
  }
  auto& packages = machine.levels[static_cast<int>(Level::package)];
  auto& cores = machine.levels[static_cast<int>(Level::core)];
  if (packages.empty()) packages = {{0, machine.cpus}};
  if (cores.empty()) cores = machine.parts(Level::hwthread);
  for (hwloc_obj_t node : objects_of(topology, HWLOC_OBJ_NUMANODE)) {
    machine.memories.push_back({node->os_index, members_of(node->cpuset)});
  }
  std::ranges::copy(machine.levels, machine.whole_levels);
  machine = machine.within(usable_cpus(topology));
  if (machine.cpus.empty()) fail("hwloc finds no CPU that convene may use");
  if (!with_gpus) return machine;
  machine.gpus = gpus_on_the_bus(topology);
  if (machine.gpus.empty()) machine.gpus = gpus_by_name(topology);
  if (machine.gpus.empty() && machine.is_real) machine.gpus = gpus_in_dev();
  return machine;
}

bool export_machine(const char* path) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return false;
  const Topology topology(raw, hwloc_topology_destroy);
  hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_ALL);
  return hwloc_topology_load(raw) == 0 && hwloc_topology_export_xml(raw, path, 0) == 0;
}

}  // namespace convene::topo
