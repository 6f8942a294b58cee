#include "daemon/travel/stream.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::travel {

bool await_bytes(int fd) {
  constexpr int kPatience = 60000;
  pollfd input{fd, POLLIN, 0};
  return poll(&input, 1, kPatience) > 0;
}

void copy_bytes(int from, int to, std::uint64_t count, std::string_view what) {
  char chunk[kBlockSize];
  while (count > 0) {
    const ssize_t got = await_bytes(from) ? read(from, chunk, std::min(count, kBlockSize)) : 0;
    if (got <= 0) fail("the copy of {} broke off", printable(what));
    if (!write_all(to, {chunk, static_cast<std::size_t>(got)})) {
      fail_errno("cannot write the copy of " + printable(what));
    }
    count -= got;
  }
}

}  // namespace convene::travel
