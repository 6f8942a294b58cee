#include "client/cli/mpiexec/intel_pinning.h"

#include <algorithm>

#include "client/cli/mpiexec/settings.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

constexpr std::size_t kMostCpus = 1 << 16;
constexpr std::pair<std::string_view, std::string_view> kDomains[] = {
    {"node", "none"},          {"socket sock allsocks", "package"},
    {"numa", "numa"},          {"cache cache3", "l3"},
    {"cache2", "l2"},          {"cache1", "l1"},
    {"core allcores", "core"}, {"all", "hwthread"},
};

// "f0" is CPUs 4 to 7.
std::string cpus_of_mask(std::string_view mask) {
  if (mask.starts_with("0x")) mask.remove_prefix(2);
  if (mask.empty() || mask.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    fail("'{}' is not a hexadecimal mask", excerpt(mask));
  }
  IndexSet cpus;
  for (std::uint32_t bit = 0; bit < 4 * mask.size(); ++bit) {
    const char digit = mask[mask.size() - 1 - bit / 4];
    if (((digit <= '9' ? digit - '0' : digit - 'a' + 10) >> bit % 4 & 1) != 0) cpus.add(bit);
  }
  return cpus.to_string();
}

bool pin_to_parts(std::string_view name, std::string_view order, wire::BindingPolicy& binding) {
  for (const auto& [theirs, part] : kDomains) {
    if (!is_listed(name, theirs)) continue;
    binding.bind_to = part;
    if (part == "none") return true;
    // Parts that are smaller than a NUMA node are shared out evenly among the nodes.
    const bool is_small = !is_listed(part, "package numa l3");
    binding.map_by = order == "scatter" && part != "package" ? "package"
                     : is_small && order != "compact"        ? "numa"
                                                             : part;
    if (is_small && order != "scatter") binding.rank_by = "hwthread";
    return true;
  }
  return false;
}

void pin_to_list(std::string_view list, std::string_view order, wire::BindingPolicy& binding) {
  if (pin_to_parts(list, order, binding)) return;
  for (const std::string_view range : split(list, ',')) {
    for (const IndexSet cpus = listed_cpus(range); const std::uint32_t cpu : cpus) {
      binding.cpu_map.push_back(std::to_string(cpu));
    }
  }
}

void pin_to_domains(std::string_view domain, std::string_view order, std::string_view threads,
                    wire::BindingPolicy& binding) {
  if (domain.starts_with('[') && domain.ends_with(']')) {
    for (const std::string_view mask : split(domain.substr(1, domain.size() - 2), ',')) {
      binding.cpu_map.push_back(cpus_of_mask(trim(mask)));
    }
    return;
  }
  if (pin_to_parts(domain, order, binding)) return;
  if (domain.ends_with(":compact")) {
    domain.remove_suffix(sizeof ":compact" - 1);
    if (order.empty()) order = "compact";
  }
  if (domain == "omp") domain = threads.empty() ? "auto" : threads.substr(0, threads.find(','));
  binding.domain_cpus = domain == "auto" ? wire::BindingPolicy::kEvenDomains
                                         : parse_number<std::uint32_t>(domain).value_or(0);
  if (binding.domain_cpus == 0) {
    fail("'{}' is not supported\ngive a part, a size, omp, auto, or masks such as [f,f0]",
         excerpt(domain));
  }
  if (order == "scatter") binding.map_by = "package";
  if (order == "compact") binding.map_by = "hwthread";
}

}  // namespace

IndexSet listed_cpus(std::string_view range) {
  const std::optional<IndexSet> cpus = IndexSet::parse(trim(range));
  if (!cpus || cpus->empty() || cpus->size() > kMostCpus) {
    fail("'{}' is not a CPU or a range of CPUs", excerpt(range));
  }
  return *cpus;
}

void pin_as_intel(const Arguments& line, wire::BindingPolicy& binding) {
  const Words variables = steering_variables(line);
  const auto value_of = [&](std::string_view name) {
    return lower_case(trim(find_variable(variables, name).value_or("")));
  };
  if (plain_value(value_of("I_MPI_PIN")) == "0") return;
  const std::string order = value_of("I_MPI_PIN_ORDER");
  if (!order.empty() && !is_listed(order, "bunch compact scatter")) {
    fail("$I_MPI_PIN_ORDER={} is not supported\nuse bunch, compact or scatter", excerpt(order));
  }
  const char* name = "I_MPI_PIN_DOMAIN";
  for (const char* other : {"I_MPI_PIN_PROCESSOR_LIST", "I_MPI_PIN_PROCS", "I_MPI_PIN_CELL"}) {
    if (value_of(name).empty()) name = other;
  }
  const std::string value = value_of(name);
  try {
    if (is_listed(name, "I_MPI_PIN_PROC*")) return pin_to_list(value, order, binding);
    const std::string domain = value.empty() ? "auto" : value == "unit" ? "all" : value;
    pin_to_domains(domain, order, value_of("OMP_NUM_THREADS"), binding);
  } catch (const Error& error) {
    fail("${}: {}", name, error.what());
  }
}

}  // namespace convene::mpiexec
