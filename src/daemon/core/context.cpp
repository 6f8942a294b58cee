#include "daemon/core/context.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace convene::core {
namespace {

// Long enough for a short job to report only once.
constexpr Millis kReportDelay = 50;

}  // namespace

Context::Context(std::string id, std::shared_ptr<wire::TreeSpec> tree_spec, wire::Place place)
    : tree_id(std::move(id)),
      tree(std::move(tree_spec)),
      shape(place.host != kRootHost
                ? place
                : wire::Place{.end = static_cast<HostIndex>(tree->hosts.size())},
            tree->fanout) {}

Job* Context::find_job(JobNumber number) {
  const auto found = jobs.find(number);
  return found != jobs.end() ? &found->second : nullptr;
}

// All that the root sends goes by way of its own queue. So an order for one host keeps its place
// among those for a whole job, which are passed down only when their turn comes.
void Context::route(wire::Frame frame) {
  const HostIndex destination = frame.header.tag;
  const bool is_numbered = Links::is_numbered(frame.header.kind);
  if (destination == shape.self() || (shape.is_root() && is_numbered)) {
    effects.sends.push_back({shape.self(), std::move(frame)});
  } else if (is_numbered) {
    links.send_to_root(std::move(frame));
  } else {
    links.send_toward(std::move(frame));
  }
}

void Context::forward(HostIndex destination, wire::Frame frame) {
  frame.header.tag = destination;
  route(std::move(frame));
}

void Context::respond(const Ticket& ticket, wire::Reply reply, Bytes segment) {
  effects.responses.push_back({ticket, std::move(reply), std::move(segment)});
}

void Context::settle(WaitId id, wire::Reply reply, Bytes segment) {
  if (const auto wait = waits.take(id)) respond(wait->ticket, std::move(reply), std::move(segment));
}

void Context::strand(const std::vector<WaitId>& ids, const wire::Absentee& absentee) {
  report(absentee.job);  // the root must hear of the exit before it hears of this
  if (Job* job = find_job(absentee.job); job != nullptr && absentee.dead) {
    job->dead.add(absentee.rank);
  }
  std::map<JobNumber, wire::Stranded> by_job;
  for (const WaitId id : ids) {
    Wait* wait = waits.find(id);
    if (wait == nullptr || wait->stranded) continue;
    wait->stranded = true;
    wire::Stranded& stranded = by_job[wait->waiter.job];
    stranded = {wait->waiter.job, std::move(stranded.waiting),
                wait->kind == wire::Fence::kKind
                    ? "in a fence"
                    : fmt::format("to put the key '{}'", printable(wait->key)),
                absentee.job, absentee.rank};
    stranded.waiting.add(wait->waiter.rank);
    // Otherwise the root ends the job. An error now would only make every rank complain.
    if (jobs.at(wait->waiter.job).spec.keep_going) {
      settle(id, {Status::rank_gone, fmt::format("rank {} has gone", absentee.rank)});
    }
  }
  for (const auto& [job, stranded] : by_job) send(kRootHost, stranded);
}

wire::Progress& Context::progress(Job& job) {
  if (!job.unreported) {
    job.unreported = wire::Progress{.job = job.number()};
    reports_due.set(job.number(), now + kReportDelay);
  }
  return *job.unreported;
}

void Context::report(JobNumber number) {
  reports_due.cancel(number);
  Job* job = find_job(number);
  if (job == nullptr || !job->unreported) return;
  job->unreported->in_library = job->in_library;
  send(kRootHost, *job->unreported);
  job->unreported.reset();
}

Millis deadline_after(Millis now, Millis timeout) {
  return timeout < 0 || timeout > kNever - now ? kNever : now + timeout;
}

}  // namespace convene::core
