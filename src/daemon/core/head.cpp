#include "daemon/core/head.h"

#include <csignal>

#include "common/base/error.h"
#include "daemon/core/attributes.h"

namespace convene::core {

void Head::on_frame(const wire::Frame& frame) {
  const HostIndex host = frame.header.sender;
  if (slots_.lost().contains(host)) return;
  const auto pass_to_client = [&](JobNumber number) {
    if (const Job* job = find_job(number)) {
      send_to(runs_.at(job->spec.run).client, frame.header.kind, 0, frame.payload);
    }
  };
  switch (frame.header.kind) {
    case wire::Output::kKind:
      return pass_to_client(frame.as<wire::Output>().job);
    case wire::InputTaken::kKind:
      return pass_to_client(frame.as<wire::InputTaken>().job);
    case wire::Notice::kKind:
      if (const auto notice = frame.as<wire::Notice>(); runs_.contains(notice.run)) {
        tell_client(notice.run, notice);
      }
      return;
    case wire::Answer::kKind:
      return send_to(frame.as<wire::Answer>().client, frame.header.kind, 0, frame.payload);
    case wire::Progress::kKind:
      return on_progress(host, frame.as<wire::Progress>());
    case wire::Trouble::kKind:
      return on_trouble(host, frame.as<wire::Trouble>().cause);
    case wire::Stranded::kKind:
      return on_stranded(frame.as<wire::Stranded>());
    case wire::HostsLost::kKind:
      return on_hosts_lost(frame.as<wire::HostsLost>());
    case wire::Ask::kKind:
      return on_ask(host, frame.as<wire::Ask>());
    case wire::FromClient::kKind:
      return on_client_frame(frame.as<wire::FromClient>());
    case wire::HostUp::kKind:
      slots_.mark_up(host, frame.as<wire::HostUp>().cpus);
      return on_hosts_changed();
    case wire::Prepared::kKind: {
      const auto prepared = frame.as<wire::Prepared>();
      Job* job = find_job(prepared.job);
      if (job == nullptr || job->launched) return;
      job->spec.master_address = prepared.address;
      job->spec.master_port = prepared.port;
      return launch(*job);
    }
    default:
      return;
  }
}

void Head::on_ask(HostIndex host, const wire::Ask& ask) {
  const Job* job = find_job(ask.job);
  if (job == nullptr) return;
  const Asker asker{host, ask.wait, ask.job};
  const wire::Frame request{{ask.kind}, ask.payload};
  switch (ask.kind) {
    case wire::Publish::kKind:
      return asker.tell(context_, names_.publish(job->spec.run, request.as<wire::Publish>()));
    case wire::Unpublish::kKind:
      return asker.tell(context_, names_.unpublish(job->spec.run, request.as<wire::Unpublish>()));
    case wire::Lookup::kKind:
      return names_.look_up(asker, request.as<wire::Lookup>());
    case wire::Spawn::kKind:
      return spawn(asker, ask.rank, request.as<wire::Spawn>());
    case wire::DescribeJob::kKind: {
      const Job* other = find_job(request.as<wire::DescribeJob>().job);
      if (other == nullptr || !other->launched) {
        return asker.tell(context_, {Status::not_found, "no such job is running"});
      }
      return asker.tell(context_,
                        {.value = Bytes(wire::encode(map_of(*context_.tree, other->spec)))});
    }
    default:
      return asker.tell(context_, {Status::protocol, "the root does not know the request"});
  }
}

void Head::on_client_frame(const wire::FromClient& message) try {
  const Request request{message.client, message.kind, message.tag};
  const wire::Frame frame{{message.kind}, message.payload};
  switch (message.kind) {
    case wire::kRefusalKind:
      return on_client_gone(message.client);
    case wire::TreeSpec::kKind:
      if (std::exchange(is_open_, true)) fail("the tree has already been described");
      opening_ = request;
      owner_ = message.client;
      return on_hosts_changed();
    case wire::DescribeTree::kKind:
      return reply(request, state());
    case wire::Watch::kKind:
      on_watch(message.client, frame.as<wire::Watch>());
      return reply(request, state());
    case wire::Close::kKind:
      return on_close(request);
    case wire::Submit::kKind:
      return submit(request, frame.as<wire::Submit>().spec);
    case wire::Signal::kKind: {
      const auto order = frame.as<wire::Signal>();
      if (order.run != 0) return signal(order.run, order.signal);
      for (const JobNumber run : runs_of(message.client)) signal(run, order.signal);
      return;
    }
    case wire::End::kKind: {
      const auto order = frame.as<wire::End>();
      return end_runs(order.run != 0 ? std::vector{order.run} : runs_of(message.client),
                      order.cause, order.signal);
    }
    case wire::EndBatch::kKind:
      return end_batch(frame.as<wire::EndBatch>());
    case wire::BatchEnded::kKind:
      return conclude_batch(batch_of(message.client), frame.as<wire::BatchEnded>().outcome);
    case wire::Input::kKind:
      if (Job* job = find_job(frame.as<wire::Input>().job)) pass_input(*job, frame);
      return;
    case wire::OutputTaken::kKind:
      if (const auto taken = frame.as<wire::OutputTaken>(); taken.host < slots_.hosts().size()) {
        context_.forward(taken.host, frame);
      }
      return;
    case wire::Query::kKind: {
      auto query = frame.as<wire::Query>();
      query.client = message.client;
      return context_.send(kRootHost, query);
    }
    default:
      fail("a control connection has no request of kind {}", message.kind);
  }
} catch (const Error& error) {
  reply({message.client, wire::kRefusalKind, message.tag},
        wire::Reply{Status::protocol, error.what()});
}

void Head::on_deadline() {
  names_.on_deadline();
  while (const auto due = alarms_.take_due(context_.now)) {
    if (Job* job = find_job(due->first)) on_alarm(due->second, *job);
  }
}

std::vector<JobNumber> Head::runs_of(ClientId client) const {
  std::vector<JobNumber> numbers;
  for (const auto& [number, run] : runs_) {
    if (run.client == client) numbers.push_back(number);
  }
  return numbers;
}

void Head::on_client_gone(ClientId client) {
  std::erase_if(watchers_, [&](const auto& watcher) { return watcher.second == client; });
  const std::vector<JobNumber> orphans = runs_of(client);
  for (const JobNumber run : orphans) runs_.at(run).client = kNoClient;
  for (auto& [number, batch] : batches_) batch.watchers.erase(client);
  const wire::Cause cause = wire::own_failure("the job's launcher has gone");
  conclude_batch(batch_of(client), cause);
  end_runs(orphans, cause, SIGTERM);
  if (client == owner_) on_close({});
}

void Head::on_watch(ClientId client, const wire::Watch& watch) {
  if (watch.batch != 0) {
    if (batches_.contains(watch.batch)) batches_.at(watch.batch).watchers.insert(client);
  } else if (watch.run == 0 || runs_.contains(watch.run)) {
    watchers_.emplace(watch.run, client);
  }
}

void Head::on_close(const Request& request) {
  closing_ = true;
  closers_.push_back(request);
  const wire::Cause cause{wire::CauseKind::killed, 128 + SIGTERM,
                          "the job was ended because its daemons were stopped"};
  for (const auto& [number, batch] : std::map(batches_)) conclude_batch(number, cause);
  std::vector<JobNumber> runs;
  for (const auto& [number, run] : runs_) runs.push_back(number);
  end_runs(runs, cause, SIGTERM);
  shut_down_if_closing();
}

void Head::shut_down_if_closing() {
  if (!closing_ || !runs_.empty()) return;
  for (const Request& closer : std::exchange(closers_, {})) reply(closer, state());
  if (!std::exchange(shut_down_, true)) context_.send(kRootHost, wire::Shutdown{silent_hosts_});
}

void Head::on_hosts_changed() {
  if (opening_ && (slots_.starting().empty() || !losses_.empty())) {
    reply(*opening_, state());
    opening_.reset();
    if (!context_.tree->pool.empty() && losses_.empty()) owner_ = kNoClient;
  }
  start_queued_jobs();
}

wire::TreeState Head::state() const {
  wire::TreeState state{context_.tree_id, context_.tree->pool, slots_.hosts(),        {},
                        runs_ended_,      runs_failed_,        loss_of(slots_.lost())};
  for (const auto& [number, run] : runs_) {
    const std::size_t first = state.jobs.size();
    if (!run.jobs.contains(number)) state.jobs.push_back(run.summary);
    for (const JobNumber job : run.jobs) state.jobs.push_back(jobs_.at(job).summary);
    state.jobs[first].cause = run.cause;
  }
  for (const auto& [number, batch] : batches_) state.batches.push_back(number);
  return state;
}

void Head::send_to(ClientId client, wire::Kind kind, std::uint32_t tag, Bytes payload) {
  const HostIndex host = wire::host_of_client(client);
  wire::ToClient message{client, kind, tag, std::move(payload)};
  if (client == kNoClient) {
    // Nobody reads this output any more, but its ranks must not stall on it.
    if (kind != wire::Output::kKind) return;
    const auto output = wire::decode<wire::Output>(message.payload);
    context_.send(output.host, wire::OutputTaken{output.job, output.host, UINT32_MAX});
  } else if (host == kRootHost) {
    context_.effects.orders.emplace_back(std::move(message));
  } else {
    context_.send(host, message);
  }
}

}  // namespace convene::core
