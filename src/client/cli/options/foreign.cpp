#include "client/cli/options/foreign.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

struct TorchrunOption {
  std::string_view name;
  std::string_view ours;  // empty where convene arranges it by itself
  bool has_value = true;
};

constexpr TorchrunOption kTorchrunOptions[] = {{"--nproc-per-node", "--ppn"},
                                               {"--nnodes", "-N"},
                                               {"--max-restarts", "--max-restarts"},
                                               {"--standalone", "", false},
                                               {"--node-rank", ""},
                                               {"--master-addr", ""},
                                               {"--master-port", ""},
                                               {"--rdzv-backend", ""},
                                               {"--rdzv-endpoint", ""},
                                               {"--rdzv-id", ""}};

constexpr std::pair<std::string_view, std::string_view> kSrunOptions[] = {
    {"--ntasks", "use -n"},
    {"--nodes", "use -N"},
    {"--nodelist", "use --hosts"},
    {"--ntasks-per-node", "use --ppn"},
    {"-c", "use --cpus-per-rank"},
    {"--cpus-per-task", "use --cpus-per-rank"},
    {"--gpus-per-task", "use --gpus-per-rank"},
    {"--cpu-bind", "use --bind-to"},
    {"--mpi", "leave it out, since every MPI is served"}};

// torchrun takes '_' for '-'.
const TorchrunOption* find_torchrun_option(std::string_view word) {
  std::string name(variable_name(word));
  std::ranges::replace(name, '_', '-');
  const auto* found = std::ranges::find(kTorchrunOptions, name, &TorchrunOption::name);
  return found != std::end(kTorchrunOptions) ? found : nullptr;
}

bool is_python(std::string_view word) {
  return base_name(word).starts_with("python");
}

// What follows the script or the interpreter is the script's own, and stays as it is.
std::vector<std::string> translate(std::span<const std::string> words) {
  std::vector<std::string> ours;
  std::size_t i = 0;
  for (; i < words.size() && !words[i].ends_with(".py") && !is_python(words[i]); ++i) {
    const TorchrunOption* option = find_torchrun_option(words[i]);
    if (option == nullptr) {
      ours.push_back(words[i]);
      continue;
    }
    const std::size_t equals = words[i].find('=');
    std::string value = equals != std::string::npos ? words[i].substr(equals + 1) : "";
    if (option->has_value && value.empty() && i + 1 < words.size()) value = words[++i];
    if (option->ours.empty()) continue;
    ours.emplace_back(option->ours);
    ours.push_back(value == "auto" ? "gpu" : value);
  }
  if (i < words.size() && words[i].ends_with(".py")) ours.emplace_back("python3");
  ours.insert(ours.end(), words.begin() + std::ssize(words.first(i)), words.end());
  return ours;
}

}  // namespace

void refuse_foreign_option(std::span<const std::string> words, std::size_t at) {
  const std::string_view typed = variable_name(words[at]);
  for (const auto& [name, advice] : kSrunOptions) {
    if (name == typed) fail("unknown option {}, which is srun's; {}", typed, advice);
  }
  const TorchrunOption* option = find_torchrun_option(typed);
  if (option == nullptr || option->ours == typed) return;
  std::string line = "convene run";
  for (const std::string& word : translate(words)) line += ' ' + shell_quote(word);
  fail("unknown option {}, which is torchrun's; try\n{}", typed, printable(line));
}

}  // namespace convene
