#include "client/cli/mpiexec/mapping.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/launch/rankfile.h"
#include "client/cli/mpiexec/hosts.h"
#include "client/cli/mpiexec/intel_pinning.h"
#include "client/cli/mpiexec/rules.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

constexpr std::pair<std::string_view, std::string_view> kParts[] = {
    {"socket package", "package"},
    {"numa", "numa"},
    {"l3 l3*cache", "l3"},
    {"l2*cache", "l2"},
    {"l1*cache", "l1"},
    {"core", "core"},
    {"hwthread", "hwthread"},
};

// The value of one flag, such as "ppr:2:socket:PE=4", taken a field at a time.
class Value {
 public:
  Value(const Arguments& arguments, std::string_view flag)
      : flag_(flag), typed_(arguments.text(flag)) {
    for (const std::string_view field : split(typed_, ':')) {
      const std::string key = lower_case(variable_name(field));
      if (key == "file" || key == "pe-list" || (!fields_.empty() && fields_.back() == "user")) {
        fields_.push_back(key + std::string(field.substr(key.size())));
        continue;
      }
      for (const std::string_view each : split(field, ',')) fields_.push_back(lower_case(each));
    }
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
      if (is_listed(field, theirs)) return std::string(ours);
    }
    refuse(field);
  }
  [[noreturn]] void refuse(std::string_view field) const {
    fail(
        "'{}' in {} {} is not supported\n--rankfile or -bind-to user:0+1,2+3 gives each rank the "
        "CPUs that you name",
        excerpt(field), flag_, excerpt(typed_));
  }

 private:
  std::string_view flag_;
  std::string typed_;
  Words fields_;
  std::size_t next_ = 0;
};

// What the flags say that does not go straight into the options.
struct Mapping {
  std::string how;   // the first field of --map-by
  std::string file;  // for "seq" and "rankfile"
  std::string cpu_list;
  bool is_ordered = false;  // each rank has one CPU of the list
  bool counts_threads = false;
  bool allows_overload = false;
  bool says_oversubscribe = false;

  std::string cpu() const { return counts_threads ? "hwthread" : "core"; }
};

void read_map_modifier(const std::string& field, const Value& value, RunOptions& options,
                       Mapping& mapping) {
  const std::string argument = field.substr(field.find('=') + 1);
  if (field.starts_with("pe=")) {
    options.job.binding.cpus_per_rank = value.count_in(argument);
  } else if (field.starts_with("pe-list=")) {
    mapping.cpu_list = argument;
  } else if (field.starts_with("file=") && (mapping.how == "seq" || mapping.how == "rankfile")) {
    mapping.file = argument;
  } else if (field == "ordered") {
    mapping.is_ordered = true;
  } else if (field == "hwtcpus" || field == "corecpus") {
    mapping.counts_threads = field == "hwtcpus";
  } else if (field == "nolocal") {
    options.hosts.excludes_this_host = true;
  } else if (field == "oversubscribe" || field == "nooversubscribe") {
    options.hosts.oversubscribes = mapping.says_oversubscribe = field == "oversubscribe";
  } else if (field == "span") {
    options.hosts.round_robin = true;
    if (mapping.how != "node") options.hosts.rank_order = RankOrder::by_host;
  } else if (field != "noinherit") {
    value.refuse(field);
  }
}

void read_map_by(Value value, RunOptions& options, Mapping& mapping) {
  wire::BindingPolicy& binding = options.job.binding;
  const std::string& how = mapping.how = value.take();
  if (how == "ppr") {
    const std::uint32_t count = value.count_in(value.take());
    const std::string part = value.take();
    (part == "node" ? options.hosts.ranks_per_host : binding.ranks_per_object) = count;
    if (part != "node") binding.map_by = value.part_in(part);
  } else if (how == "node") {
    options.hosts.round_robin = true;
  } else if (how.starts_with("pe-list=")) {
    read_map_modifier(how, value, options, mapping);
  } else if (!how.empty() && !is_listed(how, "slot seq rankfile machine board")) {
    binding.map_by = value.part_in(how);
  }
  while (!value.at_end()) read_map_modifier(value.take(), value, options, mapping);
}

void read_bind_to(Value value, wire::BindingPolicy& binding, Mapping& mapping) {
  const std::string part = value.take();
  if (part == "user") {
    for (const std::string list = value.take(); const std::string_view cpus : split(list, ',')) {
      std::ranges::replace(binding.cpu_map.emplace_back(cpus), '+', ',');
    }
  } else if (part != "cpu-list") {
    binding.bind_to = is_listed(part, "none machine board") ? "none" : value.part_in(part);
  }
  while (!value.at_end()) {
    const std::string field = value.take();
    if (field == "overload-allowed") {
      mapping.allows_overload = true;
    } else if (field == "ordered" && part == "cpu-list") {
      mapping.is_ordered = true;
    } else if (parse_number<std::uint32_t>(field) && (part == "core" || part == "hwthread")) {
      binding.cpus_per_rank = value.count_in(field);  // Hydra's core:2
      mapping.allows_overload = true;
    } else if (field != "if-supported" && field != "1") {
      value.refuse(field);
    }
  }
}

void read_rank_by(Value value, RunOptions& options) {
  const std::string how = value.take();
  options.hosts.rank_order = how == "node" ? RankOrder::round_hosts : RankOrder::by_host;
  std::string& part = options.job.binding.rank_by;
  part = how == "fill" ? "hwthread" : how == "node" || how == "slot" ? "" : value.part_in(how);
  if (!value.at_end()) value.refuse(value.take());
}

// Open MPI counts cores as hwloc does.
void apply_cpu_list(const Mapping& mapping, wire::BindingPolicy& binding) {
  if (mapping.cpu_list.empty()) fail("'ordered' needs a list of CPUs, as in --cpu-list 0,2");
  if (!IndexSet::parse(mapping.cpu_list)) {
    fail("'{}' is not a list of CPUs, such as 0-3,8", excerpt(mapping.cpu_list));
  }
  if (!mapping.is_ordered) {
    binding.cpu_set = mapping.cpu() + ':' + mapping.cpu_list;
    if (binding.cpus_per_rank == 0) binding.bind_to = "none";
    return;
  }
  for (const std::string_view range : split(mapping.cpu_list, ',')) {
    for (const IndexSet cpus = listed_cpus(range); const std::uint32_t cpu : cpus) {
      binding.cpu_map.push_back(fmt::format("{}:{}", mapping.cpu(), cpu));
    }
  }
}

void apply_files(const Arguments& whole, const Mapping& mapping, RunOptions& options) {
  if (mapping.how == "seq") {
    options.hosts.in_order = true;
    if (!mapping.file.empty()) (options.hosts.file = {}).add_file(mapping.file);
  } else if (mapping.how == "rankfile" || whole.has("--rankfile")) {
    const std::string path = whole.text("--rankfile", mapping.file);
    if (path.empty()) fail("--map-by rankfile needs a file: rankfile:FILE=PATH");
    apply_rankfile(path, options,
                   whole.has("--physical")  ? RankfileSlots::physical
                   : mapping.counts_threads ? RankfileSlots::hwthreads
                                            : RankfileSlots::cores);
    options.hosts.round_robin = false;
    options.hosts.ranks_per_host = options.job.binding.ranks_per_object = 0;
    options.hosts.rank_order = RankOrder::as_dealt;
  }
}

bool has_two_ranks_at_most(const RunOptions& options) {
  const std::vector<wire::Program>& programs = options.job.programs;
  if (std::ranges::count(programs, 0, &wire::Program::count) == 0) {
    return wire::ranks_asked(programs) <= 2;
  }
  return !options.job.binding.sets_rank_count() && hosts_of_ranks(options.hosts).size() <= 2;
}

// What mpirun does where the line names no part to map by, or none to bind to.
void complete_as_open_mpi(const Mapping& mapping, bool is_version_5, RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  const bool is_small = has_two_ranks_at_most(options);
  const bool maps_by_host = !mapping.how.empty() || options.hosts.ranks_per_host > 0;
  if (binding.bind_to.empty()) {
    if (is_version_5 && mapping.says_oversubscribe && binding.map_by.empty()) return;
    binding.optional = binding.ranks_per_object == 0;
    if (!binding.map_by.empty()) return;
    binding.bind_to = is_small || (is_version_5 && !maps_by_host) ? mapping.cpu() : "numa";
  }
  if (!binding.map_by.empty()) return;
  if (is_version_5) {
    binding.map_by = maps_by_host && binding.bind_to != "hwthread" ? "core" : binding.bind_to;
  } else {
    binding.map_by = maps_by_host ? binding.bind_to : is_small ? mapping.cpu() : "numa";
  }
}

void complete_binding(const Arguments& whole, const Mapping& mapping, const Dialect& dialect,
                      RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  if (binding.cpus_per_rank > 0 && binding.bind_to.empty()) binding.bind_to = mapping.cpu();
  // Hydra goes round the cores again, where Open MPI would refuse.
  binding.overload = mapping.allows_overload || binding.cpus_per_rank == 0;
  if (dialect.is(kOpenMpi5) && !whole.has("--rank-by")) binding.rank_by = "hwthread";
  if (dialect.is(kMpich) && binding.bind_to.empty()) binding.map_by.clear();
  const bool is_settled = binding.bind_to == "none" || binding.cpus_per_rank > 0 ||
                          binding.gpus_per_rank > 0 || !binding.cpu_map.empty();
  if (is_settled) return;
  // Slurm's CPUs per task say more about the job than a launcher's habit does.
  const bool asks =
      binding.binds_cpus() || (dialect.is_stated() && getenv("SLURM_CPUS_PER_TASK") == nullptr);
  if (asks && dialect.is(kOpenMpi)) {
    complete_as_open_mpi(mapping, dialect.is(kOpenMpi5), options);
  } else if (asks && dialect.is(kIntel) && !binding.binds_cpus()) {
    pin_as_intel(whole, binding);
  } else if (binding.map_by.empty()) {
    binding.map_by = binding.bind_to;
  }
}

}  // namespace

void read_mapping(const Arguments& whole, const Dialect& dialect, RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  Mapping mapping{.cpu_list = whole.text("--cpu-set"),
                  .counts_threads = whole.has("--use-hwthread-cpus"),
                  .says_oversubscribe = whole.has("--oversubscribe")};
  binding.cpus_per_rank = whole.number("--cpus-per-proc");
  if (lower_case(whole.text("--gpus-per-proc")) != "auto") {
    binding.gpus_per_rank = whole.number("--gpus-per-proc");
  }
  binding.ranks_per_object = whole.number("--npersocket", 0, 1, limits::kRanks);
  if (binding.ranks_per_object > 0) binding.map_by = "package";
  if (whole.has("--map-by")) read_map_by({whole, "--map-by"}, options, mapping);
  if (whole.has("--bind-to")) read_bind_to({whole, "--bind-to"}, binding, mapping);
  if (whole.has("--rank-by")) read_rank_by({whole, "--rank-by"}, options);
  if (!mapping.cpu_list.empty() || mapping.is_ordered) apply_cpu_list(mapping, binding);
  apply_files(whole, mapping, options);
  count_cores_as_slots(whole, dialect, mapping.counts_threads, options);
  complete_binding(whole, mapping, dialect, options);
  binding.membind = whole.has("--membind");
}

}  // namespace convene::mpiexec
