// convene-inspect does for the daemon whatever reads /proc or traces a process, since that can
// block and a daemon must not.
//
//   convene-inspect ranks     a RanksReport in, and out with what /proc adds
//   convene-inspect stacks    a LookRequest in, a LookResult out
//   convene-inspect exec      standard input is the connection of `convene exec`
//   convene-inspect crash PID ADDRESS...    names the frames of a rank that has crashed
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"
#include "common/wire/exec_messages.h"
#include "daemon/inspect/command.h"
#include "daemon/inspect/look.h"
#include "daemon/inspect/processes.h"

namespace convene::inspect {
namespace {

template <class Request>
Request read_request() {
  std::optional<std::string> input = read_all(STDIN_FILENO, limits::kControlFrame);
  if (!input) fail_errno("cannot read the request");
  return wire::decode<Request>(Bytes(std::move(*input)));
}

wire::RanksReport measured(wire::RanksReport report) {
  const Processes processes;
  report.sampled_at = monotonic_millis();
  for (wire::RankReport& rank : report.ranks) {
    if (has_process(rank)) processes.measure(rank);
  }
  return report;
}

std::string answer(const std::vector<std::string>& words) {
  unsetenv("DEBUGINFOD_URLS");  // every host would download symbols for every rank
  if (words.size() > 2 && words[0] == "crash") {
    std::vector<std::uint64_t> addresses;
    for (std::size_t i = 2; i < words.size(); ++i)
      addresses.push_back(strtoull(words[i].c_str(), nullptr, 16));
    return describe_crash(parse_number<pid_t>(words[1]).value_or(0), addresses);
  }
  if (words.size() != 1 || isatty(STDIN_FILENO) != 0)
    fail("it is run by convened; try `convene why`");
  if (words[0] == wire::StacksReport::kTopic)
    return wire::encode(take_look(read_request<wire::LookRequest>()));
  if (words[0] != wire::Tunnel::kTopic)
    return wire::encode(measured(read_request<wire::RanksReport>()));
  serve_command(Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
  return "";
}

}  // namespace
}  // namespace convene::inspect

int main(int argc, char** argv) {
  using namespace convene;
  try {
    return write_all(STDOUT_FILENO, inspect::answer({argv + 1, argv + argc})) ? 0 : 1;
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("convene-inspect: {}\n", error.what()));
    return 1;
  }
}
