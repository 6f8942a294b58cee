#include "client/cli/mpiexec/settings.h"

#include <unistd.h>

#include <cstdlib>

#include "client/cli/mpiexec/flags.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/os/text_file.h"

namespace convene::mpiexec {
namespace {

struct Setting {
  std::string origin;  // as an error names it
  std::string value;
  Launchers readers;
  const Rule* rule;
};

// In these 0 is a CPU, a device or a rank, and turns nothing off.
constexpr std::string_view kZeroIsAValue =
    "I_MPI_PIN_* I_MPI_ASYNC_* I_MPI_BIND_NUMA I_MPI_OFFLOAD_CELL* I_MPI_OFFLOAD_D* *_cores "
    "*_xterm";

// Nothing for an empty value, or for a switch that is turned off.
const Rule* rule_for(std::span<const Rule> rules, const std::string& name, std::string_view value) {
  if (value.empty()) return nullptr;
  const std::string_view plain = plain_value(value);
  const std::string whole = fmt::format("{}={}", name, plain);
  for (const Rule& rule : rules) {
    for (const std::string_view pattern : split(rule.names, ' ')) {
      const bool names_value = pattern.find('=') != std::string_view::npos;
      if (!is_listed(names_value ? whole : name, pattern)) continue;
      const bool is_switch = !names_value && rule.text.find("{}") == std::string_view::npos;
      return is_switch && plain == "0" && !is_listed(name, kZeroIsAValue) ? nullptr : &rule;
    }
  }
  return nullptr;
}

const Rule* parameter_rule(std::string_view entry) {
  std::string name(variable_name(entry));
  const std::string_view value = entry.substr(std::min(entry.size(), name.size() + 1));
  if (name.starts_with("prte_")) name[0] = 'o';
  if (name.starts_with("plm_ssh_")) name[4] = 'r';
  return rule_for(parameter_rules(), name, value);
}

void add_setting(std::string origin, std::string_view entry, Launchers readers, const Rule* rule,
                 std::vector<Setting>& settings) {
  if (rule == nullptr) return;
  const std::string value(entry.substr(entry.find('=') + 1));
  settings.push_back({std::move(origin), value, readers, rule});
}

void add_parameter_file(const char* name, Launchers readers, std::vector<Setting>& settings) {
  const char* home = getenv("HOME");
  const std::string path = fmt::format("{}/{}/mca-params.conf", home != nullptr ? home : "", name);
  if (access(path.c_str(), F_OK) != 0) return;
  const std::string text = read_text_file(path, "parameter file");
  for (std::string_view line : split(text, '\n')) {
    line = line.substr(0, line.find('#'));
    const std::size_t sign = line.find('=');
    if (sign == std::string_view::npos) continue;
    std::string_view value = trim(line.substr(sign + 1));
    if (value.size() > 1 && value.front() == '"') value = value.substr(1, value.size() - 2);
    const std::string entry = fmt::format("{}={}", trim(line.substr(0, sign)), value);
    add_setting(fmt::format("{} in ~/{}/mca-params.conf", variable_name(entry), name), entry,
                readers, parameter_rule(entry), settings);
  }
}

void add_variables(const Arguments& line, std::vector<Setting>& settings) {
  for (const std::string& entry : steering_variables(line)) {
    const std::string name(variable_name(entry));
    if (name.size() == entry.size()) continue;
    if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) {
      add_setting('$' + name, entry, name[0] == 'O' ? kOpenMpi : kOpenMpi5,
                  parameter_rule(entry.substr(sizeof "OMPI_MCA_" - 1)), settings);
      continue;
    }
    const Launchers readers = name.starts_with("I_MPI_")     ? kIntel
                              : name.starts_with("HYDRA_")   ? kHydra
                              : name == "MPIEXEC_TIMEOUT"    ? kAnyLauncher
                              : name.starts_with("MPIEXEC_") ? kHydra
                                                             : 0;
    if (readers == 0) continue;
    add_setting('$' + name, entry, readers,
                rule_for(variable_rules(), name, entry.substr(name.size() + 1)), settings);
  }
}

bool places_ranks(const Setting& setting) {
  return is_listed(setting.rule->text, "--default-host* --ppn* --map-by* --bind-to* --rankfile*") ||
         is_listed(setting.origin, "$I_MPI_PIN_DOMAIN $I_MPI_PIN_PROC* $I_MPI_PIN_ORDER");
}

}  // namespace

Words steering_variables(const Arguments& line) {
  Words variables = current_environment();
  for (const char* flag : {"--genv", "--env"}) {
    for (std::string& entry : line.all(flag)) {
      // Only Intel's launcher looks at what it is told to set.
      if (entry.starts_with("I_MPI_") || entry.starts_with("OMP_")) {
        variables.push_back(std::move(entry));
      }
    }
  }
  return variables;
}

void settle_dialect(const Arguments& line, Dialect& dialect) {
  if (line.has("--personality")) dialect.declare(line.choice("--personality"));
  std::vector<Setting> settings;
  add_variables(line, settings);
  // Of two launchers' variables, the one that names hosts must not be the one that is left out.
  for (const Setting& setting : settings) {
    if (setting.rule->text.starts_with("--default-host")) dialect.note_variable(setting.readers);
  }
  dialect.note_command(line.operands());
  for (const Setting& setting : settings) {
    if (places_ranks(setting)) dialect.note_variable(setting.readers);
  }
  dialect.note_installation();
}

Arguments with_settings(const Arguments& line, const Dialect& dialect) {
  std::vector<Setting> settings;
  if (dialect.is(kOpenMpi)) {
    add_parameter_file(".openmpi", kOpenMpi, settings);
    add_parameter_file(".prte", kOpenMpi5, settings);
  }
  add_variables(line, settings);
  for (const std::string& entry : line.all("--mca")) {
    add_setting(fmt::format("--mca {}", variable_name(entry)), entry, kAnyLauncher,
                parameter_rule(entry), settings);
  }
  Words words;
  for (const Setting& setting : settings) {
    if (!dialect.may_be(setting.readers)) continue;
    if (setting.rule->text == "--timeout={}" && !parse_duration(setting.value)) {
      fail("{} needs seconds, not '{}'", setting.origin, excerpt(setting.value));
    }
    if (setting.rule->verdict == Verdict::refused && setting.origin.starts_with('$')) {
      fail("{} is not supported, so unset it\n{}", setting.origin, setting.rule->text);
    }
    apply_rule(*setting.rule, setting.origin, setting.value, words);
  }
  Arguments whole(kSection, words);
  whole.adopt_options(line);
  return whole;
}

Words parameter_variables(const Arguments& line) {
  Words variables;
  for (const std::string& entry : line.all("--mca")) {
    if (parameter_rule(entry) == nullptr) variables.push_back("OMPI_MCA_" + entry);
  }
  for (const std::string& entry : line.all("--pmixmca")) variables.push_back("PMIX_MCA_" + entry);
  return variables;
}

}  // namespace convene::mpiexec
