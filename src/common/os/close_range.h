// close_range(2), which came with Linux 5.9. Older headers lack it, and containers may refuse it.
#pragma once

#include <sys/syscall.h>

namespace convene {

#ifdef SYS_close_range
inline constexpr long kCloseRangeCall = SYS_close_range;
#else
inline constexpr long kCloseRangeCall = 436;  // on x86, Arm, POWER, RISC-V and s390
#endif
inline constexpr unsigned kCloseRangeUnshare = 2;

bool has_close_range();
// Closes `first` and every descriptor above it, with that call or without.
void close_descriptors_from(int first);

}  // namespace convene
