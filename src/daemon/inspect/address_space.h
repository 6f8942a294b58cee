// The memory and the loaded files of another process: copying a thread's stack, unwinding it with
// libdw, and naming the addresses.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "common/os/fd.h"
#include "common/os/tracing.h"
#include "common/wire/stack_messages.h"

struct Dwfl;

namespace convene::inspect {

using Address = std::uint64_t;

// A thread at one moment.
struct ThreadImage {
  std::map<int, std::uint64_t> registers;  // by their DWARF numbers; only those that are known
  Address program_counter = 0;
  Address stack_pointer = 0;
  std::string stack;  // its innermost part
};

struct Symbol {
  std::string function;  // empty if it is unknown
  std::string file;      // without its directory
  Address offset = 0;    // in that file
  bool is_in_executable = false;
};

struct Frame {
  Address address = 0;  // within the instruction that runs, or that made the call
  Address stack_pointer = 0;
  // The registers that a function keeps across calls, often its loop counters. 0 if unknown.
  std::array<std::uint64_t, 10> kept{};
  const Symbol* symbol = nullptr;
};

class AddressSpace {
 public:
  explicit AddressSpace(pid_t process);
  AddressSpace(const AddressSpace&) = delete;
  ~AddressSpace();

  // As much as can be read.
  std::string read(Address address, std::size_t size) const;
  template <class Value>
  Value read_as(Address address) const {
    Value value{};
    read(address, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  // Nothing if the thread woke up meanwhile.
  std::optional<ThreadImage> copy_sleeping(pid_t thread, const SystemCall& call) const;
  std::optional<ThreadImage> copy_running(pid_t thread) const;
  // Innermost first.
  std::vector<Frame> unwind(ThreadImage image);

  const Symbol& symbol_at(Address address);
  // The function and line, after those of any functions that were inlined there. Nothing without
  // debugging information.
  std::vector<wire::StackFrame> source_of(Address address, const std::string& function) const;
  // The function that a frame has called. Its own frame is gone if it ended with a jump.
  std::string callee_of(const Frame& frame);
  // For when the process may have loaded more files.
  void refresh();

 private:
  struct Unwinder;
  std::vector<Frame> unwind_as_is(const ThreadImage& image);

  const pid_t process_;
  const std::string executable_;
  Fd memory_;
  Dwfl* dwfl_ = nullptr;
  const ThreadImage* image_ = nullptr;  // while it is unwound
};

// Whether they reach the thread's start or the limit of depth. If not, the unwinding went astray.
bool is_unwound(const std::vector<Frame>& frames);

// A C++ function's name without its parameters, and a Fortran module's procedure as "module::name".
std::string readable_name(std::string_view symbol);

}  // namespace convene::inspect
