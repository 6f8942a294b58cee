#include "daemon/inspect/address_space.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>

#include "common/base/bytes.h"
#include "common/base/text.h"
#include "common/os/tracing.h"
#include "daemon/inspect/libraries.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

// Frames beyond this are read from the living process. They are the ones that seldom change.
constexpr std::size_t kStackBytes = 64 * 1024;
constexpr std::size_t kMostFrames = 256;
constexpr int kMostGuesses = 64;

#if defined(__x86_64__)
constexpr int kStackPointer = 7;
constexpr int kFramePointer = 6;
constexpr int kKeptRegisters[] = {3, 6, 12, 13, 14, 15};

ThreadImage image_of(const user_regs_struct& r) {
  ThreadImage image{{}, r.rip, r.rsp};
  // In the order of DWARF. The rule for unwinding a stub in the PLT needs the last.
  for (const auto value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                           r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip})
    image.registers.emplace(image.registers.size(), value);
  return image;
}
#elif defined(__aarch64__)
constexpr int kStackPointer = 31;
constexpr int kFramePointer = 29;
constexpr int kKeptRegisters[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

ThreadImage image_of(const user_regs_struct& r) {
  ThreadImage image{{{kStackPointer, r.sp}}, r.pc, r.sp};
  for (int i = 0; i < kStackPointer; ++i) image.registers[i] = r.regs[i];
  return image;
}
#else
constexpr int kStackPointer = -1;
constexpr int kFramePointer = -1;
constexpr int kKeptRegisters[] = {0};

ThreadImage image_of(const user_regs_struct&) {
  return {};
}
#endif

// By way of the process's own root, since a rank may be in a container.
int open_module(Dwfl_Module* module, void** process, const char* name, Dwarf_Addr base, char** path,
                Elf** elf) {
  const std::string inside = fmt::format("/proc/{}/root{}", *static_cast<pid_t*>(*process), name);
  const int fd = name[0] == '/' ? open(inside.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  if (fd < 0) return dwfl_linux_proc_find_elf(module, process, name, base, path, elf);
  *path = strdup(name);
  return fd;
}

// That of a system library takes long to load, and its frames are not shown.
int open_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                    const char* path, const char* link, GElf_Word checksum, char** found) {
  if (role_of_library(base_name(name)) != Role::program) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
}

// Innermost first, as they are nested in the compiled code and not in the source.
std::vector<Dwarf_Die> scopes_at(Dwarf_Die* unit, Dwarf_Addr address) {
  Dwarf_Die* in_source = nullptr;
  Dwarf_Die* compiled = nullptr;
  const int count = dwarf_getscopes(unit, address, &in_source) > 0
                        ? dwarf_getscopes_die(in_source, &compiled)
                        : 0;
  std::vector<Dwarf_Die> scopes(compiled, compiled + std::max(count, 0));
  free(in_source);
  free(compiled);
  return scopes;
}

constexpr Dwfl_Callbacks kFileCallbacks{.find_elf = open_module, .find_debuginfo = open_debug_file};

// Every thread begins in libc, and the main thread goes there from the program's _start.
bool reaches_start(const std::vector<Frame>& frames) {
  const auto is_libc = [](const Frame& frame) { return is_c_library(frame.symbol->file); };
  const auto caller = std::find_if_not(frames.begin(), frames.end(), is_libc);
  return frames.end() - caller > 2 && is_libc(frames[frames.size() - 2]);
}

}  // namespace

bool is_unwound(const std::vector<Frame>& frames) {
  return frames.size() >= kMostFrames || reaches_start(frames);
}

struct AddressSpace::Unwinder {
  static pid_t next_thread(Dwfl*, void*, void**) { return 0; }

  static bool get_thread(Dwfl*, pid_t, void* space, void** argument) {
    *argument = space;
    return true;
  }

  static bool read_word(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
    const auto& space = *static_cast<AddressSpace*>(argument);
    const ThreadImage& image = *space.image_;
    const Address offset = address - image.stack_pointer;
    const std::string bytes = offset < image.stack.size() ? image.stack.substr(offset, sizeof *word)
                                                          : space.read(address, sizeof *word);
    return bytes.copy(reinterpret_cast<char*>(word), sizeof *word) == sizeof *word;
  }

  static bool set_registers(Dwfl_Thread* thread, void* argument) {
    const ThreadImage& image = *static_cast<AddressSpace*>(argument)->image_;
    for (const auto& [number, value] : image.registers) {
      const Dwarf_Word word = value;
      dwfl_thread_state_registers(thread, number, 1, &word);
    }
    dwfl_thread_state_register_pc(thread, image.program_counter);
    return true;
  }

  static int add_frame(Dwfl_Frame* state, void* argument) {
    auto& frames = *static_cast<std::vector<Frame>*>(argument);
    const auto value_of = [&](int number) {
      Dwarf_Word word = 0;
      return dwfl_frame_reg(state, number, &word) == 0 ? word : 0;
    };
    Dwarf_Addr address = 0;
    bool is_innermost = false;
    if (!dwfl_frame_pc(state, &address, &is_innermost)) return DWARF_CB_ABORT;
    Frame& frame = frames.emplace_back(Frame{address - (is_innermost ? 0 : 1)});
    frame.stack_pointer = value_of(kStackPointer);
    std::ranges::transform(kKeptRegisters, frame.kept.begin(), value_of);
    return frames.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  static constexpr Dwfl_Thread_Callbacks kCallbacks{next_thread, get_thread, read_word,
                                                    set_registers};
};

AddressSpace::AddressSpace(pid_t process)
    : process_(process),
      executable_(read_link(fmt::format("/proc/{}/exe", process))),
      memory_(open_memory_of(process)),
      dwfl_(dwfl_begin(&kFileCallbacks)) {
  refresh();
  dwfl_attach_state(dwfl_, nullptr, process, &Unwinder::kCallbacks, this);
}

AddressSpace::~AddressSpace() {
  dwfl_end(dwfl_);
}

void AddressSpace::refresh() {
  dwfl_report_begin(dwfl_);
  dwfl_linux_proc_report(dwfl_, process_);
  dwfl_report_end(dwfl_, nullptr, nullptr);
  const auto name_process = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* process) {
    *data = process;
    return static_cast<int>(DWARF_CB_OK);
  };
  dwfl_getmodules(dwfl_, name_process, const_cast<pid_t*>(&process_), 0);
}

std::string AddressSpace::read(Address address, std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)), 0));
  return bytes;
}

std::optional<ThreadImage> AddressSpace::copy_sleeping(pid_t thread, const SystemCall& call) const {
  ThreadImage image{{{kStackPointer, call.stack_pointer}},
                    call.program_counter,
                    call.stack_pointer,
                    read(call.stack_pointer, kStackBytes)};
  if (system_call_of(thread) != call) return std::nullopt;
  return image;
}

std::optional<ThreadImage> AddressSpace::copy_running(pid_t thread) const {
  const StoppedThread stopped(thread);
  if (!stopped) return std::nullopt;
  ThreadImage image = image_of(stopped.registers());
  image.stack = read(image.stack_pointer, kStackBytes);
  return image;
}

std::vector<Frame> AddressSpace::unwind_as_is(const ThreadImage& image) {
  std::vector<Frame> frames;
  image_ = &image;
  dwfl_getthread_frames(dwfl_, process_, Unwinder::add_frame, &frames);
  for (Frame& frame : frames) frame.symbol = &symbol_at(frame.address);
  return frames;
}

// /proc does not show the frame pointer, and an unoptimised function cannot be unwound without it.
// It points just below a return address, so each such place is tried until one leads to the start.
std::vector<Frame> AddressSpace::unwind(ThreadImage image) {
  std::vector<Frame> frames = unwind_as_is(image);
  if (frames.empty() || image.registers.contains(kFramePointer) || is_unwound(frames))
    return frames;
  int guesses = 0;
  for (Address offset = frames.back().stack_pointer - image.stack_pointer;
       offset < image.stack.size() - std::min<std::size_t>(image.stack.size(), 16) &&
       guesses < kMostGuesses;
       offset += 8) {
    if (symbol_at(load_little_endian<Address>(&image.stack[offset + 8])).file.empty()) continue;
    ++guesses;
    image.registers[kFramePointer] = image.stack_pointer + offset;
    if (std::vector<Frame> whole = unwind_as_is(image); reaches_start(whole)) return whole;
  }
  return frames;
}

// libdw searches a file's symbols one by one, so what it finds is kept for all ranks.
const Symbol& AddressSpace::symbol_at(Address address) {
  static const Symbol kUnknown;
  static std::mutex mutex;
  static std::map<std::pair<std::string, Address>, Symbol> known;
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* path =
      dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  if (path == nullptr || address >= end) return kUnknown;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace({path, address - start});
  if (!is_new) return entry->second;
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  Dwarf_Addr bias = start;
  dwfl_module_getelf(module, &bias);
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return entry->second = {name != nullptr && offset < symbol.st_size ? readable_name(name) : "",
                          std::string(base_name(path)), address - bias, path == executable_};
}

std::vector<wire::StackFrame> AddressSpace::source_of(Address address,
                                                      const std::string& function) const {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  int line = 0;
  const char* path =
      dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line, nullptr, nullptr, nullptr);
  if (path == nullptr) return {};
  std::vector<wire::StackFrame> frames;
  const auto add = [&](const std::string& name) {
    frames.push_back({name, fmt::format("{}:{}", base_name(path), line), true});
  };
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Files* files = nullptr;
  if (unit != nullptr) dwarf_getsrcfiles(unit, &files, nullptr);
  for (Dwarf_Die& scope :
       files != nullptr ? scopes_at(unit, address - bias) : std::vector<Dwarf_Die>()) {
    Dwarf_Attribute attribute;
    Dwarf_Word callers_file = 0;
    Dwarf_Word callers_line = 0;
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine || dwarf_diename(&scope) == nullptr ||
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &attribute), &callers_file) != 0 ||
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &callers_line) != 0 ||
        dwarf_filesrc(files, callers_file, nullptr, nullptr) == nullptr)
      continue;
    if (!std::string_view(path).starts_with("/usr/include/")) add(dwarf_diename(&scope));
    path = dwarf_filesrc(files, callers_file, nullptr, nullptr);
    line = static_cast<int>(callers_line);
  }
  add(function);
  return frames;
}

// The call goes through the table of imported functions, either directly or by way of a stub.
std::string AddressSpace::callee_of([[maybe_unused]] const Frame& frame) {
#if defined(__x86_64__)
  const auto relative_to = [&](Address end) { return end + read_as<std::int32_t>(end - 4); };
  const Address next = frame.address + 1;
  if (read(next - 6, 2) == "\xff\x15")
    return symbol_at(read_as<Address>(relative_to(next))).function;
  if (read(next - 5, 1) != "\xe8") return "";
  const Address target = relative_to(next);
  const std::size_t jump = read(target, 7).find("\xff\x25");
  if (jump == std::string::npos) return symbol_at(target).function;
  return symbol_at(read_as<Address>(relative_to(target + jump + 6))).function;
#else
  return "";
#endif
}

std::string readable_name(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  if (const std::size_t mark = name.find("_MOD_"); name.starts_with("__") && mark != name.npos)
    return name.substr(2, mark - 2) + "::" + name.substr(mark + 5);
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  if (demangled) name = demangled.get();
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at != name.npos && at > 0; --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace convene::inspect
