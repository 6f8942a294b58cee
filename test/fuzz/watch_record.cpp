#include "daemon/inspect/watch_record.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "common/hang/mpi_calls.h"
#include "fuzz.h"
#include "watch/functions.h"
#include "watch/record.h"

namespace {

// Three threads in a call on one communicator, each of which is then read as another rank's.
std::shared_ptr<WatchFile> sound_record() {
  auto file = std::make_shared<WatchFile>();
  file->world = file->thread_count = 3;
  file->done_bits = 1;
  file->communicators[0] = {.handle = 3, .id = 1, .run_count = 1, .members = {{0, 1, 4}}};
  for (int index = 0; index < 3; ++index) {
    file->threads[index] = {.calls = 3, .frame = 1, .is_taken = 1};
    for (WatchCall& call : file->threads[index].history) call = {3, kWatchMpiRecv, (index + 1) % 3};
  }
  return file;
}

}  // namespace

// The input is a list of changes: the part, two bytes of offset in it, and the new byte.
void fuzz(std::string_view input) {
  const auto file = sound_record();
  const std::pair<void*, std::size_t> parts[] = {
      {file.get(), offsetof(WatchFile, threads)},
      {file->threads, 3 * sizeof(WatchThread)},
      {file->requests, sizeof file->requests},
      {file->communicators, 2 * sizeof(WatchCommunicator)}};
  for (; input.size() >= 4; input.remove_prefix(4)) {
    std::uint16_t offset = 0;
    std::memcpy(&offset, &input[1], sizeof offset);
    const auto [start, size] = parts[input[0] & 3];
    static_cast<char*>(start)[offset % size] = input[3];
  }
  auto calls = convene::inspect::WatchRecord(file).waits(0);
  for (std::size_t index = 0; index < calls.size(); ++index) calls[index].rank = index;
  const auto finding = convene::hang::explain_calls(calls, 4);
  if (finding.lines.size() > 12 || (!finding.ranks.empty() && finding.ranks.back() >= 4)) abort();
}
