#include "client/cli/torchrun/python.h"

#include <unistd.h>

#include "client/cli/torchrun/words.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "common/os/this_process.h"

namespace convene::torchrun {
namespace {

constexpr Millis kTimeToImportTorch = 300000;
constexpr char kCountDevices[] = R"(
import importlib.util, sys
if importlib.util.find_spec("torch") is None:
    print("no torch")
else:
    from torch.distributed.run import determine_local_world_size
    print(determine_local_world_size(sys.argv[1]))
)";

std::vector<std::string> programs_on_path(std::string_view name) {
  const std::string path = variable_or("PATH");
  std::vector<std::string> found;
  for (const std::string_view folder : split(path, ':')) {
    std::string program = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (access(program.c_str(), X_OK) == 0) found.push_back(std::move(program));
  }
  return found;
}

// pip names the Python in the script's first line. conda and uv, and pip for a long path, put a
// shell there, which starts the Python beside the script. Empty for any other file.
std::string interpreter_of(const std::string& script) {
  const std::string head = read_file(script, 4096).value_or("");
  if (!head.starts_with("#!")) return "";
  const std::string_view line = trim(split(head, '\n')[0].substr(2));
  std::string program(line.substr(0, line.find(' ')));
  if (head.find("\n'''exec'") != SIZE_MAX)
    program = script.substr(0, script.rfind('/')) + "/python3";
  const bool is_python = base_name(program).starts_with("python");
  return is_python && access(program.c_str(), X_OK) == 0 ? program : "";
}

std::string_view last_line(std::string_view text) {
  return split(trim(text), '\n').back();
}

}  // namespace

std::string find_python() {
  if (std::string chosen = variable_or("PYTHON_EXEC"); !chosen.empty()) return chosen;
  const std::vector<std::string> pythons = programs_on_path("python3");
  for (const std::string& script : programs_on_path("torchrun")) {
    std::string python = interpreter_of(script);
    if (python.empty()) continue;
    // A bare name also holds on a host whose environment lies in another folder.
    const bool is_first = !pythons.empty() && python == pythons[0];
    return is_first ? "python3" : python;
  }
  return pythons.empty() && !programs_on_path("python").empty() ? "python" : "python3";
}

std::optional<std::uint32_t> ask_torch_for_rank_count(const std::string& word) {
  Capture python{{find_python(), "-c", kCountDevices, word}, current_environment()};
  run_and_capture({&python, 1}, "", kTimeToImportTorch);
  if (python.start_error == ENOENT || last_line(python.out) == "no torch") return std::nullopt;
  const std::uint32_t count = parse_number<std::uint32_t>(last_line(python.out)).value_or(0);
  if (count > 0) return count;
  fail("PyTorch cannot count the ranks for --nproc-per-node {}: {}", excerpt(word),
       python.timed_out ? "it did not answer" : printable(last_line(python.err)));
}

}  // namespace convene::torchrun
