// convene peers: each daemon's connections.
#include <algorithm>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "client/cli/tree/inquiry.h"
#include "client/display/console.h"
#include "client/display/screen.h"
#include "common/base/text.h"
#include "common/wire/state_messages.h"

namespace convene {
namespace {

struct Daemon {
  std::string tree;
  std::string host;
  std::string state;
  wire::PeersReport report;
};

const char* state_without_answer(wire::HostState state) {
  if (state == wire::HostState::starting) return "starting";
  return state == wire::HostState::up ? "silent" : "lost";
}

void add_daemons_of(const FoundTree& tree, std::vector<Daemon>& daemons) {
  const std::size_t first = daemons.size();
  for (const wire::HostSummary& host : tree.state.hosts) {
    daemons.push_back({tree.state.id, host.name, state_without_answer(host.state)});
  }
  const wire::Query query{.hosts = RankSet::span(0, tree.state.hosts.size())};
  auto inquiry = inquire<wire::PeersReport>(*tree.control, tree.state, query);
  for (auto& [host, report] : inquiry.reports) {
    daemons[first + host].state = "up";
    daemons[first + host].report = std::move(report);
  }
}

std::vector<Daemon> daemons_of(const std::string& job) {
  std::vector<Daemon> daemons;
  if (!job.empty()) {
    if (const auto pool = find_pool(job, Reach::any_host)) {
      add_daemons_of(*pool, daemons);
    } else {
      with_subject(job, [&](const Subject& subject) {
        subject.require_live();
        return add_daemons_of(*subject.tree, daemons), 0;
      });
    }
    return daemons;
  }
  const Survey survey({false});
  for (const FoundTree& tree : survey.trees) {
    const std::size_t before = daemons.size();
    try {
      add_daemons_of(tree, daemons);
    } catch (const DaemonLost&) {
      daemons.resize(before);  // it has just ended
    }
  }
  for (const SilentTree& tree : survey.silent)
    daemons.push_back({tree.entry.id, host_name(), "silent"});
  return daemons;
}

std::string who_is(const wire::PeerReport& peer, const Daemon& daemon) {
  std::string who = peer.rank != kNoRank ? fmt::format("rank {}", peer.rank) : peer.host;
  if (peer.job <= 1) return who;
  return fmt::format("{}{}{}", who, who.empty() ? "" : " of ", wire::job_id(daemon.tree, peer.job));
}

std::string text_of(const Daemon& daemon, const Screen& screen) {
  const std::string title = printable(fmt::format("daemon of {} on {}", daemon.tree, daemon.host));
  if (daemon.state != "up") {
    return fmt::format("{} is {}\n", title, screen.paint(daemon.state, tone_of(daemon.state)));
  }
  Table table({">FD", "STATE", "PEER", ">PID", "AUTHENTICATION", ">QUEUED"});
  for (const wire::PeerReport& peer : daemon.report.peers) {
    table.add({std::to_string(peer.fd), peer.state, who_is(peer, daemon),
               peer.pid != 0 ? std::to_string(peer.pid) : "", peer.authentication,
               format_bytes(peer.queued)});
  }
  return fmt::format("{} (pid {})\n{}", title, daemon.report.pid, table.render(screen));
}

Json json_of_daemon(const Daemon& daemon) {
  const auto peer = [&](const wire::PeerReport& each) {
    return Json::object(
        {{"fd", each.fd},
         {"job", each.job != 0 ? Json(wire::job_id(daemon.tree, each.job)) : Json()},
         {"rank", Json::or_null(each.rank, kNoRank)},
         {"host", Json::or_null(each.host)},
         {"pid", Json::or_null(each.pid)},
         {"state", each.state},
         {"authentication", each.authentication},
         {"queued", each.queued}});
  };
  return Json::object({{"tree", daemon.tree},
                       {"host", daemon.host},
                       {"state", daemon.state},
                       {"pid", Json::or_null(daemon.report.pid)},
                       {"peers", Json::array(daemon.report.peers, peer)}});
}

int peers(const Arguments& arguments) {
  const std::vector<Daemon> daemons = daemons_of(arguments.operand(0));
  if (arguments.has("--json")) {
    print(Json::array(daemons, [](const Daemon& daemon) { return json_of_daemon(daemon); }).dump());
    return 0;
  }
  if (daemons.empty()) print(fmt::format("no daemon is running on {}\n", host_name()));
  const Screen screen = Screen::of_standard_output();
  for (const Daemon& daemon : daemons) {
    print((&daemon == daemons.data() ? "" : "\n") + text_of(daemon, screen));
  }
  return 0;
}

}  // namespace

extern constinit const Command kPeersCommand{
    .name = "peers",
    .operands = "[JOB|POOL]",
    .summary = "List each daemon's connections",
    .groups = kOnlyJsonOption,
    .examples = "convene peers\nconvene peers --json halo",
    .main = peers,
    .max_operands = 1,
};

}  // namespace convene
