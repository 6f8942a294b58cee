#include "client/cli/dispatch.h"

#include <algorithm>

#include "client/cli/options/arguments.h"
#include "client/cli/options/help.h"
#include "client/display/console.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/job.h"
#include "config.h"

namespace convene {

extern const Command kDoctorCommand;
extern const Command kMpiexecCommand;
extern const Command kTorchrunCommand;
extern const Command kKubernetesCommand;
extern const Command kRunCommand;
extern const Command kPsCommand;
extern const Command kStatusCommand;
extern const Command kWhyCommand;
extern const Command kExecCommand;
extern const Command kDebugCommand;
extern const Command kTopCommand;
extern const Command kKillCommand;
extern const Command kKvsCommand;
extern const Command kPeersCommand;
extern const Command kUpCommand;
extern const Command kDownCommand;
extern const Command kHostsCommand;
extern const Command kGrowCommand;
extern const Command kDrainCommand;
extern const Command kWaitCommand;
extern const Command kLogsCommand;
extern const Command kAttachCommand;
extern const Command kFabricCheckCommand;
extern const Command kFabricBenchCommand;

namespace {

// In the order of --help.
constexpr const Command* kCommands[] = {
    &kRunCommand,         &kPsCommand,      &kStatusCommand,   &kWhyCommand,
    &kExecCommand,        &kDebugCommand,   &kTopCommand,      &kKillCommand,
    &kKvsCommand,         &kPeersCommand,   &kUpCommand,       &kDownCommand,
    &kHostsCommand,       &kGrowCommand,    &kDrainCommand,    &kWaitCommand,
    &kLogsCommand,        &kAttachCommand,  &kDoctorCommand,   &kFabricCheckCommand,
    &kFabricBenchCommand, &kMpiexecCommand, &kTorchrunCommand, &kKubernetesCommand,
};

bool is_mpiexec(std::string_view path) {
  std::string_view name = base_name(path);
  name = name.substr(0, name.find('.'));  // as in "mpiexec.hydra"
  return name == "convene-mpiexec" || name == "mpiexec" || name == "mpirun";
}

bool is_torchrun(std::string_view path) {
  return base_name(path) == "convene-torchrun" || base_name(path) == "torchrun";
}

// How many of `words` name the command; 0 if they do not.
std::size_t words_naming(const Command& command, std::span<const std::string> words) {
  const auto parts = split(command.name, ' ');
  const bool named =
      parts.size() <= words.size() && std::equal(parts.begin(), parts.end(), words.begin());
  return named ? parts.size() : 0;
}

[[noreturn]] void refuse_command(std::span<const std::string> words) {
  std::vector<std::string_view> names;
  std::vector<std::string> family;
  for (const Command* command : kCommands) {
    names.push_back(command->name.substr(0, command->name.find(' ')));
    if (names.back() == words[0]) family.emplace_back(command->name);
  }
  if (!family.empty()) fail("use `convene {}`", join(family, "` or `convene "));
  const std::string hint = suggestion(words[0], names);
  if (hint.empty() && words[0].find_first_of("-/") != std::string::npos) {
    fail("'{}' is not a command; to start a job, use `convene run {} ...`", printable(words[0]),
         printable(words[0]));
  }
  fail("unknown command '{}'{}\n`convene --help` lists the commands", printable(words[0]), hint);
}

int run_command(std::span<const std::string> words) {
  for (const Command* command : kCommands) {
    const std::size_t length = words_naming(*command, words);
    if (length == 0) continue;
    const Arguments arguments(*command, words.subspan(length));
    if (!arguments.has("--help") && !arguments.has("--help-all")) return command->main(arguments);
    print(help_of(*command, arguments.has("--help-all")));
    return 0;
  }
  refuse_command(words);
}

}  // namespace

std::span<const Command* const> all_commands() {
  return kCommands;
}

int dispatch(std::span<const std::string> words) {
  std::vector<std::string> rest(words.begin() + 1, words.end());
  if (is_mpiexec(words[0])) rest.insert(rest.begin(), "mpiexec");
  if (is_torchrun(words[0])) rest.insert(rest.begin(), "torchrun");
  if (rest.empty()) {
    write_error(overview(kCommands));
    return wire::kOwnFailureStatus;
  }
  if (rest[0] == "--version" || rest[0] == "-V" || rest[0] == "version") {
    print(PACKAGE_STRING "\n");
    return 0;
  }
  if (rest[0] == "help" || rest[0] == "--help" || rest[0] == "-h") {
    rest.erase(rest.begin());
    if (rest.empty()) {
      print(overview(kCommands));
      return 0;
    }
    rest.emplace_back("--help");
  }
  return run_command(rest);
}

}  // namespace convene
