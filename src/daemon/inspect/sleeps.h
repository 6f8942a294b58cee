// What a sleeping thread waits for, by its system call.
#pragma once

#include "daemon/inspect/address_space.h"

namespace convene::inspect {

// Whether it waits to read what `rank` has as its standard input, or to write to what that has as
// its standard output or error. Those lead to the user.
bool waits_for_user(pid_t process, const SystemCall& call, pid_t rank);
// Whether it is in the middle of reading, writing or closing a file, which moves no count of bytes
// until it is done.
bool waits_for_disk(pid_t process, pid_t thread, const SystemCall& call);
// Whether it is a sleep of over a minute, or a wait for a signal.
bool is_long_sleep(const AddressSpace& space, const SystemCall& call);
bool is_futex_wait(const SystemCall& call);
bool has_no_time_limit(const SystemCall& futex_wait);

}  // namespace convene::inspect
