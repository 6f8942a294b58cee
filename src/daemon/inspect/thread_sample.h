// What one sample of a thread shows: whether it computes, communicates or sleeps, and where.
#pragma once

#include "common/wire/stack_messages.h"
#include "daemon/inspect/address_space.h"

namespace convene::inspect {

enum class Doing : std::uint8_t {
  nothing,  // it belongs to a library or an idle pool, or waits for the process's other threads
  sleeping,
  computing,
  polling,  // for a message, or for its GPU
  communicating,
};

struct ThreadSample {
  pid_t thread = 0;
  Doing doing = Doing::nothing;
  std::optional<SystemCall> sleeps_in;
  std::vector<Frame> frames;
  std::size_t first_own = 0;  // the frames before it are inside a library
  std::string call;           // the program's call into that library
  bool runs_program_code = false;
  std::uint64_t place = 0;  // a hash of the program's frames
  // Of the memory of those frames, and then their registers. It changes as a loop goes round.
  std::vector<std::uint64_t> variables;
};

ThreadSample interpret(AddressSpace& space, const ThreadImage& image, pid_t thread, bool is_main,
                       std::optional<SystemCall> sleeps_in);

// The call, and then the program's frames as far as main().
std::vector<wire::StackFrame> describe(const AddressSpace& space, const ThreadSample& sample);
// Several, if functions were inlined there.
std::vector<wire::StackFrame> describe(const AddressSpace& space, const Frame& frame);

}  // namespace convene::inspect
