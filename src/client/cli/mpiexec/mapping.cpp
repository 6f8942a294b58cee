#include "client/cli/mpiexec/mapping.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

constexpr std::pair<std::string_view, std::string_view> kParts[] = {
    {"socket", "package"}, {"package", "package"}, {"numa", "numa"},
    {"l3cache", "l3"},     {"l2cache", "l2"},      {"l1cache", "l1"},
    {"l3", "l3"},          {"core", "core"},       {"hwthread", "hwthread"},
};

// The value of one flag, such as "ppr:2:socket:PE=4", taken a field at a time.
class Value {
 public:
  Value(const Arguments& arguments, std::string_view flag)
      : flag_(flag), typed_(arguments.text(flag)) {
    std::string text = lower_case(typed_);
    std::ranges::replace(text, ',', ':');
    for (const std::string_view field : split(text, ':')) fields_.emplace_back(field);
  }

  bool at_end() const { return next_ == fields_.size(); }
  std::string take() {
    if (at_end()) fail("{} {} is incomplete", flag_, excerpt(typed_));
    return fields_[next_++];
  }
  std::uint32_t count_in(std::string_view field) const {
    const auto count = parse_number<std::uint32_t>(field);
    if (!count || *count == 0 || *count > limits::kRanks) refuse(field);
    return *count;
  }
  std::string part_in(std::string_view field) const {
    for (const auto& [theirs, ours] : kParts) {
      if (field == theirs) return std::string(ours);
    }
    refuse(field);
  }
  [[noreturn]] void refuse(std::string_view field) const {
    fail("'{}' in {} {} is not supported", excerpt(field), flag_, excerpt(typed_));
  }

 private:
  std::string_view flag_;
  std::string typed_;
  std::vector<std::string> fields_;
  std::size_t next_ = 0;
};

struct Modifiers {
  bool counts_threads = false;
  bool allows_overload = false;
};

void read_map_by(Value value, RunOptions& options, Modifiers& modifiers) {
  wire::BindingPolicy& binding = options.job.binding;
  const std::string how = value.take();
  if (how == "ppr") {
    const std::uint32_t count = value.count_in(value.take());
    const std::string part = value.take();
    (part == "node" ? options.hosts.ranks_per_host : binding.ranks_per_object) = count;
    if (part != "node") binding.map_by = value.part_in(part);
  } else if (how == "node") {
    options.hosts.round_robin = true;
  } else if (!how.empty() && how != "slot") {
    binding.map_by = value.part_in(how);
  }
  while (!value.at_end()) {
    const std::string field = value.take();
    if (field.starts_with("pe=")) {
      binding.cpus_per_rank = value.count_in(field.substr(3));
    } else if (field == "hwtcpus" || field == "corecpus") {
      modifiers.counts_threads = field == "hwtcpus";
    } else if (field == "nolocal") {
      options.hosts.excludes_this_host = true;
    } else if (field != "oversubscribe") {
      value.refuse(field);
    }
  }
}

void read_bind_to(Value value, wire::BindingPolicy& binding, Modifiers& modifiers) {
  const std::string part = value.take();
  binding.bind_to = part == "none" ? part : value.part_in(part);
  while (!value.at_end()) {
    const std::string field = value.take();
    if (field == "overload-allowed") {
      modifiers.allows_overload = true;
    } else if (part == "core" || part == "hwthread") {
      if (field != "if-supported") binding.cpus_per_rank = value.count_in(field);  // Hydra's core:2
    } else if (field != "if-supported") {
      value.refuse(field);
    }
  }
}

// Ranks are numbered in the order in which they are mapped.
void check_rank_by(Value value, const RunOptions& options) {
  const wire::BindingPolicy& binding = options.job.binding;
  const bool goes_round_parts = binding.ranks_per_object == 0 && !binding.map_by.empty() &&
                                binding.map_by != "core" && binding.map_by != "hwthread";
  const std::string how = value.take();
  const bool is_so = options.hosts.round_robin
                         ? how == "node"
                         : how == "slot" || (!goes_round_parts && (how == "core" || how == "fill"));
  if (!is_so) value.refuse(how);
  if (!value.at_end()) value.refuse(value.take());
}

}  // namespace

void read_mapping(const Arguments& arguments, RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  Modifiers modifiers{.counts_threads = arguments.has("--use-hwthread-cpus")};
  binding.cpus_per_rank = arguments.number("--cpus-per-proc");
  binding.gpus_per_rank = arguments.number("--gpus-per-proc");
  binding.ranks_per_object = arguments.number("--npersocket");
  if (binding.ranks_per_object > 0) binding.map_by = "package";
  if (arguments.has("--map-by")) read_map_by({arguments, "--map-by"}, options, modifiers);
  if (arguments.has("--bind-to")) read_bind_to({arguments, "--bind-to"}, binding, modifiers);

  if (binding.cpus_per_rank > 0 && binding.bind_to.empty()) {
    binding.bind_to = modifiers.counts_threads ? "hwthread" : "core";
  }
  // Both launchers then go round the parts that they bind to.
  if (!arguments.has("--map-by") && binding.map_by.empty() && binding.cpus_per_rank == 0 &&
      binding.gpus_per_rank == 0 && binding.bind_to != "none") {
    binding.map_by = binding.bind_to;
  }
  // Hydra goes round the cores again, where Open MPI would refuse.
  binding.overload = modifiers.allows_overload || binding.cpus_per_rank == 0;
  if (arguments.has("--rank-by")) check_rank_by({arguments, "--rank-by"}, options);
}

}  // namespace convene::mpiexec
