#include "daemon/net/daemon_starter.h"

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene::net {

std::unique_ptr<DaemonStarter> make_daemon_starter(DaemonStarter::Context context) {
  constexpr std::pair<std::string_view, decltype(&make_ssh_starter)> kStarters[] = {
      {wire::kSshLauncher.name, make_ssh_starter},
      {wire::kSlurmLauncher.name, make_slurm_starter},
      {wire::kManualLauncher.name, make_manual_starter},
      {wire::kRendezvousLauncher.name, make_rendezvous_starter},
  };
  for (const auto& [name, make] : kStarters) {
    if (name == context.spec.launcher) return make(std::move(context));
  }
  fail("there is no launcher '{}'", printable(context.spec.launcher));
}

std::vector<std::string> join_command() {
  std::vector<std::string> words{path_of_program("convened"), "--join"};
  if (log_level != LogLevel::error) words.insert(words.end(), {"--log-level", name_of(log_level)});
  if (const char* base = getenv("CONVENE_TMPDIR")) words.insert(words.end(), {"--tmpdir", base});
  return words;
}

std::string describe_no_answer(const std::string& host, Millis waited,
                               const std::string& last_words) {
  return fmt::format(
      "cannot start convened on {}: it has not answered after {}{}\n"
      "`convene doctor` checks each host; --dead-after allows more time",
      host, seconds_of(waited), last_words.empty() ? "" : "; the last message was: " + last_words);
}

}  // namespace convene::net
