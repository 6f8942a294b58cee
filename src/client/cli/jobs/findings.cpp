#include "client/cli/jobs/findings.h"

#include "common/base/text.h"

namespace convene {
namespace {

// One job must not push many others out of the history.
constexpr std::size_t kFindingsBytes = 8 * limits::kKiB;

template <class ShowRanks>
Json json_of_stack(const wire::StackGroup& stack, ShowRanks show_ranks) {
  const auto frame = [](const wire::StackFrame& each) {
    return Json::object({{"function", each.function}, {"place", each.place}});
  };
  return Json::object({{"ranks", show_ranks(stack.ranks)},
                       {"frames", Json::array(stack.frames, frame)},
                       {"error", Json::or_null(stack.error)},
                       {"main_thread", stack.is_main_thread}});
}

RankSet ranks_from(const Json& text) {
  return RankSet::parse(text.text())
      .value_or(RankSet())
      .intersection(RankSet::span(0, limits::kRanks));
}

}  // namespace

void Findings::add_to(Json& report) const {
  const auto as_list = [](const RankSet& some) { return Json::array(some); };
  report.set("verdict", Json::object({{"kind", kind}, {"ranks", as_list(ranks)}}));
  report.set("stacks",
             Json::array(stacks, [&](const auto& stack) { return json_of_stack(stack, as_list); }));
}

Json Findings::to_record() const {
  const auto as_text = [](const RankSet& some) { return Json(some.to_string()); };
  Json kept = Json::array();
  std::size_t bytes = 0;
  for (const wire::StackGroup& stack : stacks) {
    Json each = json_of_stack(stack, as_text);
    if ((bytes += each.dump().size()) > kFindingsBytes) break;
    kept.push(std::move(each));
  }
  return Json::object({{"kind", kind},
                       {"ranks", as_text(ranks)},
                       {"summary", summary.substr(0, kFindingsBytes)},
                       {"stacks_text", stacks_text.substr(0, kFindingsBytes)},
                       {"stacks", std::move(kept)}});
}

Findings Findings::from_record(const Json& record) {
  Findings findings{record["kind"].text(), ranks_from(record["ranks"]),
                    printable_lines(record["summary"].text()),
                    printable_lines(record["stacks_text"].text())};
  for (const Json& stack : record["stacks"].elements()) {
    findings.stacks.push_back(
        {ranks_from(stack["ranks"]), {}, stack["error"].text(), stack["main_thread"].is_true()});
    for (const Json& frame : stack["frames"].elements())
      findings.stacks.back().frames.push_back({frame["function"].text(), frame["place"].text()});
  }
  return findings;
}

}  // namespace convene
