#include "daemon/inspect/thread_sample.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "daemon/inspect/libraries.h"

namespace convene::inspect {
namespace {

constexpr std::size_t kVariableBytes = 4096;
constexpr std::size_t kFramesKept = 32;

Role role_of(const Frame& frame) {
  const Symbol& symbol = *frame.symbol;
  // A program that links MPI statically has these, whereas an mpi_solve may be its own.
  if (symbol.function.starts_with("PMPI") || symbol.function.starts_with("pmpi_"))
    return Role::communication;
  if (symbol.function.find("c10d::") != std::string::npos) return Role::communication;
  return symbol.is_in_executable ? Role::program : role_of_library(symbol.file);
}

bool is_program(const Frame& frame) {
  return role_of(frame) == Role::program && frame.symbol->function != "_start";
}

bool is_executable_or_python(const Frame& frame) {
  return frame.symbol->is_in_executable || frame.symbol->file.starts_with("libpython");
}

// The index of the program's frame that has called the outermost communication function, or else
// of its innermost frame.
std::size_t first_own_of(const std::vector<Frame>& frames) {
  std::size_t first = frames.size();
  bool is_inside_call = false;
  for (std::size_t i = frames.size(); i-- > 0 && !is_inside_call;) {
    is_inside_call = first < frames.size() && role_of(frames[i]) == Role::communication;
    if (is_program(frames[i])) first = i;
  }
  return first;
}

std::string name_of_call(AddressSpace& space, const ThreadSample& sample) {
  const Frame& outermost = sample.frames[sample.first_own - 1];
  const std::string callee = space.callee_of(sample.frames[sample.first_own]);
  if (is_entry_point(callee) && role_of(outermost) == Role::communication)
    return standard_name(callee);
  // PyTorch's outermost frames are those of its Python bindings, whose names say little.
  for (std::size_t i = sample.first_own; i-- > 0;) {
    const std::string& function = sample.frames[i].symbol->function;
    if (is_entry_point(function)) return standard_name(function);
    if (function.starts_with("c10d::")) return function;
  }
  // The C library has several names for a function, such as __write beside write.
  const std::string& function =
      outermost.symbol->function.empty() ? callee : outermost.symbol->function;
  if (function == "ompi_mpi_finalize") return "MPI_Finalize";  // as mpi4py calls it at exit
  const std::size_t start =
      is_c_library(outermost.symbol->file) ? function.find_first_not_of('_') : 0;
  return start < function.size() ? function.substr(start) : outermost.symbol->file;
}

Doing doing_of(const ThreadSample& sample, bool is_main) {
  const auto inside = std::span(sample.frames).first(sample.first_own);
  const auto is_inside = [&](Role role) {
    return std::ranges::any_of(inside, [&](const Frame& frame) { return role_of(frame) == role; });
  };
  if (sample.first_own == sample.frames.size() && !is_main) return Doing::nothing;
  if (is_inside(Role::communication) && !is_local(sample.call)) {
    // PyTorch's own threads sit in its process groups whether or not these have work.
    if (!is_main && !sample.runs_program_code && !is_entry_point(sample.call))
      return Doing::nothing;
    return is_poll(sample.call) ? Doing::polling : Doing::communicating;
  }
  if (is_inside(Role::gpu)) return Doing::polling;
  if (is_inside(Role::openmp)) return Doing::nothing;
  if (!is_main && is_wait_for_work(sample.call)) return Doing::nothing;
  return sample.sleeps_in ? Doing::sleeping : Doing::computing;
}

}  // namespace

ThreadSample interpret(AddressSpace& space, const ThreadImage& image, pid_t thread, bool is_main,
                       std::optional<SystemCall> sleeps_in) {
  ThreadSample sample{.thread = thread, .sleeps_in = sleeps_in, .frames = space.unwind(image)};
  const std::vector<Frame>& frames = sample.frames;
  sample.first_own = first_own_of(frames);
  sample.runs_program_code = std::ranges::any_of(frames, is_executable_or_python);
  if (sample.first_own > 0 && sample.first_own < frames.size())
    sample.call = name_of_call(space, sample);
  sample.doing = doing_of(sample, is_main);
  if (sample.first_own == frames.size()) return sample;

  const Frame& caller = frames[sample.first_own];
  std::string path = sample.call.empty() ? caller.symbol->function : "";
  for (std::size_t i = sample.first_own + (sample.call.empty() ? 1 : 0); i < frames.size(); ++i)
    path += fmt::format(" {}", frames[i].address);
  sample.place = std::hash<std::string>()(path);
  // Not beyond the outermost frame, where a thread keeps its own variables, such as errno.
  const std::size_t size =
      std::min(frames.back().stack_pointer - caller.stack_pointer, Address{kVariableBytes});
  const std::size_t offset =
      std::min<Address>(caller.stack_pointer - image.stack_pointer, image.stack.size());
  sample.variables = {std::hash<std::string>()(image.stack.substr(offset, size))};
  sample.variables.insert(sample.variables.end(), caller.kept.begin(), caller.kept.end());
  return sample;
}

std::vector<wire::StackFrame> describe(const AddressSpace& space, const Frame& frame) {
  const Symbol& symbol = *frame.symbol;
  const bool is_own = is_program(frame);
  if (!is_own && !symbol.function.empty()) return {{symbol.function}};
  std::vector<wire::StackFrame> source;
  if (is_own) source = space.source_of(frame.address, symbol.function);
  if (!source.empty()) return source;
  return {{symbol.function, fmt::format("{}+{:#x}", symbol.file, symbol.offset), is_own}};
}

std::vector<wire::StackFrame> describe(const AddressSpace& space, const ThreadSample& sample) {
  std::vector<wire::StackFrame> shown;
  if (!sample.call.empty()) shown.push_back({sample.call});
  const bool has_own = sample.first_own < sample.frames.size();
  for (const Frame& frame : std::span(sample.frames).subspan(has_own ? sample.first_own : 0)) {
    // A stripped program's entry point has no name, but it is the frame that has called libc.
    const bool is_start = &frame == &sample.frames.back() && shown.size() > 1;
    if (has_own && (!is_program(frame) || (is_start && frame.symbol->function.empty()))) continue;
    for (wire::StackFrame& each : describe(space, frame)) shown.push_back(std::move(each));
    if (frame.symbol->function == "main" || shown.size() >= kFramesKept) break;
  }
  return shown;
}

}  // namespace convene::inspect
