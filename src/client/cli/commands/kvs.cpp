// convene kvs: the keys that a job's ranks have put.
#include <algorithm>
#include <map>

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

using Keys = std::vector<wire::KeyReport>;

// With more entries than this, the ranks that share a key share its row.
constexpr std::size_t kUnfoldedEntries = 40;
constexpr std::size_t kValueColumns = 200;

std::string name_of(Scope scope) {
  return scope == Scope::local ? "local" : scope == Scope::remote ? "remote" : "global";
}

struct Row {
  const wire::KeyReport* first = nullptr;
  RankSet ranks;
  std::uint64_t bytes = 0;
  bool values_differ = false;
};

Table table_of(const Keys& keys) {
  const bool folds = keys.size() > kUnfoldedEntries;
  std::map<std::tuple<Rank, std::string_view, Scope>, Row> rows;
  for (const wire::KeyReport& key : keys) {
    Row& row = rows[{folds ? 0 : key.rank, key.key, key.scope}];
    if (row.first == nullptr) row.first = &key;
    row.ranks.add(key.rank);
    row.bytes += key.size;
    if (key.size != row.first->size || key.value.view() != row.first->value.view()) {
      row.values_differ = true;
    }
  }
  Table table({"RANK", "KEY", "SCOPE", ">SIZE", "VALUE"});
  for (const auto& [identity, row] : rows) {
    const wire::KeyReport& key = *row.first;
    table.add(
        {row.ranks.to_string(), key.key, name_of(key.scope), format_bytes(row.bytes),
         row.values_differ ? "(they differ)" : cut_to(printable(key.value.view()), kValueColumns)});
  }
  return table;
}

Json json_of_key(const wire::KeyReport& key) {
  return Json::object({{"rank", key.rank},
                       {"key", key.key},
                       {"scope", name_of(key.scope)},
                       {"size", key.size},
                       {"value", key.value.view()},
                       {"hex", to_hex(key.value.view())}});
}

// A lone number is the only job's rank, unless a job goes by it.
std::pair<std::string, std::string> job_and_rank(const Arguments& arguments) {
  const std::string first = arguments.operand(0);
  if (arguments.operands().size() != 1 || !parse_number<Rank>(first))
    return {first, arguments.operand(1)};
  const std::optional<Subject> named = identify(first);
  return named && named->live ? std::pair(first, std::string()) : std::pair(std::string(), first);
}

wire::Query query_for(const wire::JobSummary& job, const std::string& rank_text) {
  if (rank_text.empty()) return {.job = job.number, .hosts = job.placement.hosts()};
  const auto rank = parse_number<Rank>(rank_text);
  if (!rank || *rank >= job.size) {
    fail("{} has no rank '{}': it has {}", title_of(job), printable(rank_text),
         RankSet::span(0, job.size).describe());
  }
  return {.job = job.number,
          .argument = Bytes(wire::encode(wire::KeysQuestion{*rank})),
          .hosts = job.placement.empty() ? RankSet() : RankSet::only(job.placement.host_of(*rank))};
}

int show_keys(const Arguments& arguments, const Subject& subject, const std::string& rank) {
  subject.require_live();
  const wire::TreeState& tree = subject.tree->state;
  const auto inquiry =
      inquire<wire::KeysReport>(*subject.tree->control, tree, query_for(*subject.live, rank));
  Keys keys;
  std::uint64_t omitted = 0;
  for (const auto& [host, report] : inquiry.reports) {
    keys.insert(keys.end(), report.keys.begin(), report.keys.end());
    omitted += report.omitted;
  }
  std::sort(keys.begin(), keys.end(), [](const auto& one, const auto& other) {
    return std::tie(one.rank, one.key) < std::tie(other.rank, other.key);
  });
  if (arguments.has("--json")) {
    print(
        Json::object({{"id", subject.live->id},
                      {"keys", Json::array(keys, [](const auto& key) { return json_of_key(key); })},
                      {"omitted", omitted},
                      {"silent_hosts", host_names_json(tree, inquiry.silent)}})
            .dump());
    return 0;
  }
  print(table_of(keys).render(Screen::of_standard_output()));
  if (omitted > 0)
    say(fmt::format("left out {}, past what a host may send", counted(omitted, "key")));
  warn_of_silence(tree, inquiry.silent);
  return 0;
}

int kvs(const Arguments& arguments) {
  const std::pair words = job_and_rank(arguments);
  return with_subject(words.first, [&](const Subject& subject) {
    return show_keys(arguments, subject, words.second);
  });
}

}  // namespace

extern constinit const Command kKvsCommand{
    .name = "kvs",
    .operands = "[JOB] [RANK]",
    .summary = "List the keys that a job's ranks have put",
    .groups = kOnlyJsonOption,
    .examples = "convene kvs\nconvene kvs halo 3",
    .main = kvs,
    .max_operands = 2,
};

}  // namespace convene
