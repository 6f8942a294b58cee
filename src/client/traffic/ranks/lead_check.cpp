#include "client/display/console.h"
#include "client/traffic/ranks/probe.h"
#include "client/traffic/ranks/roles.h"
#include "client/traffic/ranks/team.h"
#include "client/traffic/report/report.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

std::vector<Reading> measure(Team& team, const Round& round, std::string_view stage) {
  team.live().show(stage);
  std::vector<Reading> readings(round.size());
  team.perform({.task = Task::probe, .round = round}, [&](Follower from, const Report& report) {
    const auto pair = std::ranges::find(round, from, &Pair::from);
    if (pair != round.end() && report.has_reading) readings[pair - round.begin()] = report.reading;
  });
  return readings;
}

}  // namespace

Ending lead_check(Client& client, const Plan& plan) {
  Team team(client, plan);
  std::optional<Survey> survey;
  team.lead(kProbeSize, [&] {
    survey.emplace(team.roster().present(), plan.thresholds,
                   std::bind_front(measure, std::ref(team)));
    survey->run();
  });
  const Roster& roster = team.roster();
  const Diagnosis diagnosis = diagnose(survey ? survey->links() : Links(), roster, plan);
  const bool is_text = plan.display.format == Format::table;
  if (!is_text) {
    for (const std::string& warning : check_warnings(diagnosis, roster)) say(printable(warning));
  }
  const std::string report =
      is_text ? check_text(diagnosis, roster, plan.display) : check_json(diagnosis, roster);
  return {team.conclude(report, diagnosis.ok), check_finding(diagnosis, roster)};
}

}  // namespace convene::traffic
