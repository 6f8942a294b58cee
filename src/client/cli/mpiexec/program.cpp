#include "client/cli/mpiexec/program.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "client/cli/launch/run_options.h"
#include "client/cli/mpiexec/settings.h"
#include "client/cli/tree/working_directory.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::mpiexec {
namespace {

// The largest number within `limit` of the standard's triplets: "2:10:2,7" is 2, 4, 6, 7, 8, 10.
std::uint32_t largest_soft_count(const std::string& triplets, std::int64_t limit) {
  std::int64_t largest = 0;
  for (const std::string_view triplet : split(triplets, ',')) {
    std::vector<std::int64_t> numbers;
    for (const std::string_view field : split(triplet, ':')) {
      const auto number = parse_number<std::int32_t>(trim(field));
      if (!number || numbers.size() == 3 || (numbers.size() == 2 && *number == 0)) {
        fail("-soft takes counts such as 4, 2:8 or 2:8:2, not '{}'", excerpt(triplet));
      }
      numbers.push_back(*number);
    }
    const std::int64_t start = numbers[0];
    const std::int64_t end = numbers[numbers.size() > 1 ? 1 : 0];
    const std::int64_t step = numbers.size() > 2 ? std::abs(numbers[2]) : 1;
    const std::int64_t top = std::min(limit, std::max(start, end));
    const std::int64_t count = top - ((top - start) % step + step) % step;
    if (count >= std::min(start, end)) largest = std::max(largest, count);
  }
  if (largest == 0) fail("-soft {} allows no count from 1 to {}", excerpt(triplets), limit);
  return static_cast<std::uint32_t>(largest);
}

void search_path(const std::string& directories, std::string& program) {
  if (program.find('/') != std::string::npos) return;
  for (const std::string_view directory : split(directories, ':')) {
    char* found = realpath(std::string(directory).c_str(), nullptr);
    const std::string path = found != nullptr ? fmt::format("{}/{}", found, program) : "";
    free(found);
    if (access(path.c_str(), X_OK) != 0) continue;
    program = path;
    return;
  }
}

void put_first(const std::string& directory, const char* name, wire::Program& program) {
  const char* inherited = getenv(name);
  const std::string rest(
      find_variable(program.env, name).value_or(inherited != nullptr ? inherited : ""));
  program.env.push_back(fmt::format("{}={}{}{}", name, directory, rest.empty() ? "" : ":", rest));
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Words common_variables(const Arguments& first, const Arguments& whole, const Dialect& dialect) {
  Words variables = parameter_variables(whole);
  for (const std::string list = whole.text("--env-list");
       std::string_view each : split(list, ';')) {
    if (!each.empty()) variables.emplace_back(each);
  }
  for (const std::string& list : whole.all("--genvlist")) {
    for (const std::string_view name : split(list, ',')) variables.emplace_back(name);
  }
  if (whole.has("--iface") && dialect.may_be(kMpich)) {
    variables.push_back("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=" + whole.text("--iface"));
  }
  append(variables, whole.all("--genv"));
  if (!dialect.is(kOpenMpi4)) append(variables, first.all("-x"));
  return variables;
}

wire::Program read_program(const Arguments& section, const Words& common) {
  if (section.operands().empty()) fail("no program was given\nfor example: mpiexec -n 4 ./app");
  wire::Program program{.argv = section.operands()};
  program.count = section.number("--np", 0, 1, limits::kRanks);
  if (section.has("--soft")) {
    program.count = largest_soft_count(section.text("--soft"),
                                       section.number("--np", limits::kRanks, 1, limits::kRanks));
  }
  program.directory = section.text("--wdir");
  if (section.has("--path")) search_path(section.text("--path"), program.argv[0]);
  for (const auto& words : {common, section.all("-x"), section.all("--env")}) {
    for (const std::string& word : words) export_variable(word, program);
  }
  return program;
}

}  // namespace

std::vector<wire::Program> read_programs(const std::vector<Arguments>& sections,
                                         const Arguments& whole, const Dialect& dialect) {
  const Words common = common_variables(sections[0], whole, dialect);
  const std::string directory =
      whole.text("--gwdir", dialect.is(kIntel) ? sections[0].text("--wdir") : "");
  std::vector<wire::Program> programs;
  for (const Arguments& section : sections) {
    wire::Program& program = programs.emplace_back(read_program(section, common));
    if (program.directory.empty()) program.directory = directory;
    for (const std::string& names : whole.all("--unset-env")) {
      for (const std::string_view name : split(names, ',')) {
        unset_variable(std::string(name), program);
      }
    }
    if (!whole.has("--prefix")) continue;
    const std::string prefix = absolute_path(whole.text("--prefix"));
    put_first(prefix + "/bin", "PATH", program);
    put_first(prefix + "/lib", "LD_LIBRARY_PATH", program);
  }
  return programs;
}

}  // namespace convene::mpiexec
