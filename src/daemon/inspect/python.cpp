#include "daemon/inspect/python.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

constexpr std::size_t kPythonFramesKept = 32;

bool is_installed_code(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return has("/site-packages/") || has("/dist-packages/") || has("/lib/python3") ||
         has("/lib64/python3") || path.starts_with("<frozen");
}

// Decorators come between a script and the function that it has called.
bool is_plumbing(const wire::StackFrame& frame) {
  return frame.function.starts_with('_') || frame.function.starts_with("wrap") ||
         frame.function.starts_with("decorate") || frame.function == "inner";
}

// Of the frames inside a library, only the one that the script has called is kept.
void cut_at_call(std::vector<wire::StackFrame>& frames) {
  const auto own = std::ranges::find(frames, true, &wire::StackFrame::is_own);
  if (own == frames.end() || own == frames.begin()) return;
  auto call = own - 1;
  while (call != frames.begin() && is_plumbing(*call)) --call;
  wire::StackFrame kept{call->function};
  std::erase_if(frames, [](const wire::StackFrame& frame) { return !frame.is_own; });
  frames.insert(frames.begin(), std::move(kept));
}

std::vector<std::string> strings_in(pid_t process, const char* file) {
  const std::string text = read_file(fmt::format("/proc/{}/{}", process, file)).value_or("");
  const std::vector<std::string_view> parts = split(text, '\0');
  return {parts.begin(), parts.end()};
}

}  // namespace

bool is_python(pid_t process) {
  return base_name(read_link(fmt::format("/proc/{}/exe", process))).starts_with("python") ||
         has_mapped(process, {"/libpython3"});
}

std::string find_py_spy(pid_t process) {
  const auto folder_of = [](const std::string& path) {
    return path.substr(0, path.rfind('/') + 1) + ':';
  };
  // A virtual environment's interpreter is a link, so the name that it was started by counts too.
  std::string folders = folder_of(strings_in(process, "cmdline").front()) +
                        folder_of(read_link(fmt::format("/proc/{}/exe", process)));
  for (const auto& environment : {strings_in(process, "environ"), current_environment()})
    folders.append(find_variable(environment, "PATH").value_or("")).push_back(':');
  for (const std::string_view folder : split(folders, ':')) {
    if (folder.empty()) continue;
    std::string path = fmt::format("{}/py-spy", folder);
    if (!path.starts_with('/')) path = fmt::format("/proc/{}/cwd/{}", process, path);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

PythonStacks read_python_stacks(const std::string& py_spy, pid_t process, Millis patience) {
  // It can catch a busy interpreter halfway through a change.
  constexpr int kTries = 3;
  const Deadline deadline(patience);
  PythonStacks stacks;
  for (int tries = 0; tries < kTries && stacks.empty() && !deadline.passed(); ++tries) {
    Capture dump{{py_spy, "dump", "--nonblocking", "--json", "--pid", std::to_string(process)},
                 current_environment()};
    run_and_capture({&dump, 1}, "", deadline.remaining());
    stacks = parse_py_spy(dump.out, process);
  }
  return stacks;
}

PythonStacks parse_py_spy(std::string_view json, pid_t process) try {
  PythonStacks stacks;
  for (const nlohmann::json& thread : nlohmann::json::parse(json)) {
    // Before Python 3.11 it has no thread ids, but the main thread comes last.
    const nlohmann::json& id = thread.at("os_thread_id");
    std::vector<wire::StackFrame>& frames = stacks[id.is_null() ? process : id.get<pid_t>()] = {};
    for (const nlohmann::json& frame : thread.at("frames")) {
      const std::string path = frame.at("filename");
      frames.push_back({frame.at("name"),
                        fmt::format("{}:{}", base_name(path), frame.at("line").get<int>()),
                        !is_installed_code(path)});
    }
    cut_at_call(frames);
    frames.resize(std::min(frames.size(), kPythonFramesKept));
  }
  return stacks;
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace convene::inspect
