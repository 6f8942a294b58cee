#include "daemon/app/queries.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/os/tracing.h"
#include "daemon/app/daemon.h"
#include "daemon/app/reports.h"
#include "daemon/exec/binder.h"
#include "daemon/exec/environment.h"
#include "daemon/exec/watch_library.h"

namespace convene::app {
namespace {

constexpr std::size_t kMostSubprocesses = 64;
// Less than the time after which a command calls a host silent.
constexpr Millis kProcPatience = 1000;

}  // namespace

void Queries::answer(const wire::Query& query) try {
  if (query.topic == "bind") return answer_bind(query);
  if (query.topic == wire::KeysReport::kTopic) return answer_keys(query);
  if (query.topic == wire::PeersReport::kTopic) return answer_peers(query);
  if (query.topic == wire::RanksReport::kTopic) return answer_ranks(query);
  if (query.topic == wire::StacksReport::kTopic) return answer_stacks(query);
  if (query.topic == wire::Tunnel::kTopic) return tunnels_.on_query(query);
  fail("this daemon knows no topic '{}'", printable(query.topic));
} catch (const Error& error) {
  reply(query, {}, error.what());
}

void Queries::reply(const wire::Query& query, Bytes body, std::string error) {
  daemon_.core().tell_root(wire::Answer{query.client, query.ticket, daemon_.host().index,
                                        std::move(error), std::move(body)});
}

// One that has timed out counts for as long as its program is stuck.
bool Queries::has_room() {
  std::erase_if(subprocesses_, [](const auto& subprocess) { return subprocess->has_ended(); });
  return subprocesses_.size() < kMostSubprocesses;
}

// A BindRequest in, a BindResult out.
void Queries::answer_bind(const wire::Query& query) {
  if (!has_room()) fail("too many queries are under way");
  auto request = wire::decode<wire::BindRequest>(query.argument);
  request.env = exec::users_environment(
      {.env = request.env, .environment = request.environment},
      {.env = request.program_env, .unset = request.program_unset}, daemon_.host());
  subprocesses_.push_back(exec::ask_topology(daemon_.loop(), daemon_.children(), request,
                                             [this, query](const wire::BindResult& result) {
                                               reply(query, Bytes(wire::encode(result)));
                                             }));
}

// Here and below, a job that has not reached this host, or has left it, gets an empty report.
void Queries::answer_keys(const wire::Query& query) {
  const auto question = wire::decode<wire::KeysQuestion>(query.argument);
  const core::Job* job = daemon_.core().find_job(query.job);
  reply(query, job != nullptr ? Bytes(wire::encode(report_keys(*job, question))) : Bytes());
}

void Queries::answer_peers(const wire::Query& query) {
  const auto report = report_peers(daemon_.core().context(), daemon_.peers(), daemon_.tree());
  reply(query, Bytes(wire::encode(report)));
}

// A job in trouble may have made /proc block or used up the processes. The waits still tell much.
void Queries::answer_ranks(const wire::Query& query) {
  const Bytes ranks = ranks_known_to_core(query.job);
  if (ranks.empty() || !has_room()) return reply(query, ranks);
  inspect(query, ranks, kProcPatience, [this, query, ranks](exec::Subprocess::Outcome outcome) {
    reply(query, outcome.succeeded() ? Bytes(std::move(outcome.output)) : ranks);
  });
}

void Queries::answer_stacks(const wire::Query& query) {
  core::Node& node = daemon_.core();
  std::erase_if(marks_, [&](const auto& entry) { return node.find_job(entry.first) == nullptr; });
  const core::Job* job = node.find_job(query.job);
  if (job == nullptr) return report_stacks(query, {});
  const auto give_up = [this, query, ranks = job->local](const std::string& why) {
    report_stacks(query, {.behaviours = {{ranks}}, .stacks = {{ranks, {}, why}}});
  };
  if (!has_room()) return give_up("too many queries are under way");

  const exec::HostFacts& host = daemon_.host();
  wire::LookRequest request{.look = wire::decode<wire::Look>(query.argument),
                            .ranks = report_ranks(node, *job),
                            .warden = getppid(),
                            .store_port = job->spec.master_port};
  if (request.look.since_last) request.earlier = marks_[query.job];
  if (job->spec.watch)
    request.watch_prefix =
        exec::watch_record_prefix(host.run_directory, wire::job_id(host.tree_id, query.job));
  inspect(query, Bytes(wire::encode(request)), request.look.longest(),
          [=, this, is_asked = request.look.is_asked](exec::Subprocess::Outcome outcome) {
            if (!outcome.succeeded())
              return give_up("convene-inspect failed: " + outcome.describe());
            wire::LookResult result;
            try {
              result = wire::decode<wire::LookResult>(Bytes(std::move(outcome.output)));
            } catch (const Error& error) {
              return give_up(fmt::format("convene-inspect gave a bad answer: {}", error.what()));
            }
            if (!is_asked) marks_[query.job] = std::move(result.marks);
            report_stacks(query, std::move(result.report));
          });
}

void Queries::report_stacks(const wire::Query& query, wire::StacksReport report) {
  report.hosts = HostSet::only(daemon_.host().index);
  const exec::JobRunner* runner = daemon_.runner_of(query.job);
  for (const Rank rank :
       runner != nullptr ? report.ranks_that_are(wire::Behaviour::held) : RankSet()) {
    exec::LastWords words = runner->latest_words_of(rank);
    if (words.is_exception) report.exceptions.push_back({rank, std::move(words.quote)});
  }
  daemon_.core().on_stacks({query.client, query.ticket, std::move(report)});
}

Bytes Queries::ranks_known_to_core(JobNumber number) {
  core::Node& node = daemon_.core();
  const core::Job* job = node.find_job(number);
  return job != nullptr ? Bytes(wire::encode(report_ranks(node, *job))) : Bytes();
}

void Queries::inspect(const wire::Query& query, const Bytes& input, Millis timeout,
                      std::function<void(exec::Subprocess::Outcome)> on_done) {
  const bool stops_threads = query.topic == wire::StacksReport::kTopic;
  exec::Subprocess::Request request{
      .argv = {path_of_program("convene-inspect"), query.topic},
      .input = std::string(input.view()),
      .timeout = timeout,
      .time_to_tidy = stops_threads ? StoppedThread::kLongestStop : 0};
  subprocesses_.push_back(std::make_unique<exec::Subprocess>(
      daemon_.loop(), daemon_.children(), std::move(request), std::move(on_done)));
}

}  // namespace convene::app
