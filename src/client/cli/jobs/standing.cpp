#include "client/cli/jobs/standing.h"

#include <fmt/core.h>

namespace convene {
namespace {

std::uint32_t count_in(const Json& json, std::string_view name) {
  return static_cast<std::uint32_t>(json[name].integer());
}

}  // namespace

std::string ArrayTally::describe() const {
  return fmt::format("{} of {} jobs done, {} running{}", done(), jobs, running,
                     failed > 0 ? fmt::format(", {} failed", failed) : "");
}

Json json_of(const ArrayTally& tally) {
  return Json::object({{"jobs", tally.jobs},
                       {"running", tally.running},
                       {"succeeded", tally.succeeded},
                       {"failed", tally.failed}});
}

Json json_of(const Standing& standing) {
  return Json::object({{"id", standing.job_id},
                       {"index", standing.index},
                       {"attempt", standing.attempt},
                       {"started_at", Json::or_null(standing.started_at)},
                       {"array", json_of(standing.array)}});
}

Standing standing_from(const Json& json) {
  const Json array = json["array"];
  return {.job_id = json["id"].text(),
          .index = count_in(json, "index"),
          .attempt = count_in(json, "attempt"),
          .started_at = json["started_at"].integer(),
          .array = {count_in(array, "jobs"), count_in(array, "running"),
                    count_in(array, "succeeded"), count_in(array, "failed")}};
}

}  // namespace convene
