// convene status: a job's ranks, folded by state.
#include <map>

#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "client/cli/state/explanation.h"
#include "client/cli/tree/inquiry.h"
#include "client/display/console.h"

namespace convene {
namespace {

Table table_of(const Snapshot& snapshot) {
  std::map<std::pair<Condition, std::int32_t>, RankSet> groups;
  for (Rank rank = 0; rank < snapshot.ranks.size(); ++rank) {
    groups[{snapshot.ranks[rank].condition, snapshot.ranks[rank].report.status}].add(rank);
  }
  Table table({"STATE", ">COUNT", "RANKS", "HOSTS", ">PID", ">STATUS"});
  for (const auto& [identity, ranks] : groups) {
    const RankView& first = snapshot.ranks[ranks.front()];
    const std::string described = ranks.describe();
    const bool has_status = first.report.activity == wire::Activity::exited;
    table.add({std::string(name_of(first.condition)), std::to_string(ranks.size()),
               described.substr(described.find(' ') + 1),
               host_names(snapshot.tree, snapshot.hosts_of(ranks)),
               ranks.size() == 1 && first.pid() ? std::to_string(*first.pid()) : "",
               has_status ? std::to_string(first.report.status) : ""});
  }
  return table;
}

int show_status(const Arguments& arguments, const Subject& subject) {
  const Snapshot snapshot = take_snapshot(subject);
  if (arguments.has("--json")) {
    Json report = subject.to_json();
    report.set("ranks", Json::array(RankSet::span(0, snapshot.ranks.size()),
                                    [&](Rank rank) { return json_of(snapshot, rank); }));
    print(report.set("silent_hosts", host_names_json(snapshot.tree, snapshot.silent_hosts)).dump());
    return 0;
  }
  print(subject.headline() + '\n');
  if (!snapshot.ranks.empty()) print(table_of(snapshot).render(Screen::of_standard_output()));
  return 0;
}

int status(const Arguments& arguments) {
  return with_subject(arguments.operand(0),
                      [&](const Subject& subject) { return show_status(arguments, subject); });
}

}  // namespace

extern constinit const Command kStatusCommand{
    .name = "status",
    .operands = "[JOB]",
    .summary = "Show a job's ranks, folded by state",
    .groups = kOnlyJsonOption,
    .examples = "convene status\nconvene status --json halo",
    .main = status,
    .max_operands = 1,
};

}  // namespace convene
