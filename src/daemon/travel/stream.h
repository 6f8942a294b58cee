// How a copy of convene travels to a host that lacks it. All of this goes to the standard input of
// one login, in this order:
//
//   1. A line of shell (script.h), which finds a private place and makes a folder there.
//   2. convened and any shared libraries of its own, each padded to whole blocks, so that dd takes
//      no byte too many. The script starts it.
//   3. The side programs and their libraries, each as "SIZE NAME\n" and its bytes, and then an
//      empty line. The new daemon unpacks them (own_copy.h), so the host needs no tar.
//   4. The bootstrap line.
#pragma once

#include <cstdint>
#include <string_view>

namespace convene::travel {

inline constexpr std::uint64_t kBlockSize = 65536;
// The names in the stream are relative to this folder.
inline constexpr std::string_view kSideFolder = "/libexec/convene";
inline constexpr std::string_view kLibraryFolder = "carried-libraries";

// The statuses by which a login tells its parent what to try next.
inline constexpr int kCannotCopyStatus = 122;
inline constexpr int kNoInputStatus = 123;

// Whether there is something to read before the sender is given up.
bool await_bytes(int fd);
// Throws Error, which names `what`, if `from` ends early or `to` takes no more.
void copy_bytes(int from, int to, std::uint64_t count, std::string_view what);

}  // namespace convene::travel
