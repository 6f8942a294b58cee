#include "daemon/core/root/root.h"

#include <csignal>

#include "common/base/error.h"
#include "common/wire/exec_messages.h"
#include "common/wire/launchers.h"
#include "daemon/core/causes.h"

namespace convene::core {

void Root::on_frame(const wire::Frame& frame) {
  if (members_.lost().contains(frame.header.sender)) return;
  members_.on_heard_from(frame.header.sender);
  on_host_frame(frame.header.sender, frame);
  if (!frame.is<wire::Output>()) advance();
}

void Root::on_host_frame(HostIndex host, const wire::Frame& frame) {
  switch (frame.header.kind) {
    case wire::Output::kKind:
      if (const auto output = frame.as<wire::Output>(); attempts_.find(output.job) != nullptr) {
        examiner_.on_activity(attempts_.find(output.job)->main);
        viewers_.pass_output(output, frame.payload);
      }
      return;
    case wire::InputTaken::kKind:
      if (const wire::JobSummary* job = attempts_.find(frame.as<wire::InputTaken>().job)) {
        viewers_.send({viewers_.reader_of(job->run), frame.header.kind}, frame.payload);
      }
      return;
    case wire::NotForked::kKind:
      return runs_.on_not_forked(frame.as<wire::NotForked>());
    case wire::Notice::kKind: {
      auto notice = frame.as<wire::Notice>();
      return attempts_.notify(notice.job, std::move(notice.message));
    }
    case wire::Answer::kKind: {
      auto answer = frame.as<wire::Answer>();
      if (answer.client == kNoClient) return polls_.on_answer(std::move(answer));
      return viewers_.send({answer.client, frame.header.kind}, frame.payload);
    }
    case wire::Progress::kKind:
      return attempts_.on_progress(host, frame.as<wire::Progress>());
    case wire::Prepared::kKind:
      return attempts_.on_prepared(frame.as<wire::Prepared>());
    case wire::Stranded::kKind:
      return attempts_.on_stranded(frame.as<wire::Stranded>());
    case wire::Ask::kKind:
      return attempts_.on_ask(host, frame.as<wire::Ask>());
    case wire::Trouble::kKind:
      return on_trouble(host, frame.as<wire::Trouble>().cause);
    case wire::HostUp::kKind:
      return members_.mark_up(host, frame.as<wire::HostUp>().cpus);
    case wire::HostsLost::kKind:
      return on_hosts_lost(frame.as<wire::HostsLost>());
    case wire::FromClient::kKind:
      return on_client_frame(frame.as<wire::FromClient>());
    default:
      return;
  }
}

void Root::on_trouble(HostIndex host, wire::Cause cause) {
  cause.host = context_.name_of(host);
  if (cause.kind == wire::CauseKind::interrupted) {
    // Slurm is ending the allocation. It tells every rank of its step, and none must hear it twice.
    runs_.end_all(cause, wire::launcher_traits(context_.tree->launcher).is_job_step ? 0 : SIGTERM);
    if (!context_.tree->pool.empty()) on_client_frame({wire::kNoClient, wire::Close::kKind});
    return;
  }
  if (cause.kind == wire::CauseKind::host_lost) {  // the daemon has been told to stop
    if (host == kRootHost) return runs_.end_all(cause, SIGTERM);
    if (!members_.leaving().contains(host)) runs_.tell_if_spare(host, cause);
    members_.mark_leaving(host);
  }
  attempts_.on_trouble(std::move(cause));
}

void Root::on_hosts_lost(wire::HostsLost lost) {
  lost.hosts = lost.hosts.minus(members_.lost());
  if (lost.hosts.empty()) return;
  // A daemon that was told to stop has said so already.
  const bool is_news = members_.hosts()[lost.hosts.front()].state != wire::HostState::lost &&
                       !members_.leaving().contains(lost.hosts.front());
  const bool were_up = !members_.starting().contains(lost.hosts.front());
  const wire::Cause cause = causes::host_lost(context_, lost);
  members_.mark_lost(lost.hosts, cause);
  attempts_.on_hosts_lost(lost.hosts, cause, were_up);
  polls_.on_hosts_lost(lost.hosts);
  runs_.on_hosts_lost(lost.hosts, cause, is_news);

  // After the orders to end, so that ranks are signalled before their calls fail.
  lost.from_root = true;
  context_.send(kRootHost, lost);
  std::set<ClientId> clients = viewers_.clients_on(lost.hosts);
  clients.merge(records_.recorders_on(lost.hosts));
  for (const ClientId client : clients) on_client_gone(client);
}

void Root::on_client_frame(const wire::FromClient& message) {
  records_.on_heard_from(message.client);
  try {
    on_request({message.client, message.kind, message.tag}, {{message.kind}, message.payload});
  } catch (const Error& error) {
    viewers_.reply({message.client, wire::kRefusalKind, message.tag},
                   wire::Reply{Status::protocol, error.what()});
  }
  advance();
}

void Root::on_request(const Request& request, const wire::Frame& frame) {
  switch (request.kind) {
    case wire::kRefusalKind:
      return on_client_gone(request.client);
    case wire::TreeSpec::kKind:
      if (phase_ != Phase::undescribed) fail("the tree has already been described");
      phase_ = Phase::open;
      opening_ = request;
      owner_ = request.client;
      return;
    case wire::DescribeTree::kKind:
      return viewers_.reply(request, state(frame.as<wire::DescribeTree>()));
    case wire::Watch::kKind:
      return on_watch(request, frame.as<wire::Watch>());
    case wire::Resize::kKind:
      pool_changes_.resize(frame.as<wire::Resize>());
      return viewers_.reply(request, state({false}));
    case wire::Grow::kKind:
      if (phase_ >= Phase::closing) fail("the daemons are stopping");
      return pool_changes_.grow(request, frame.as<wire::Grow>());
    case wire::Drain::kKind:
      pool_changes_.drain(frame.as<wire::Drain>().hosts);
      return viewers_.reply(request, state({false}));
    case wire::Close::kKind:
      closers_.push_back(request);
      return close();
    case wire::Submit::kKind:
      if (phase_ >= Phase::closing)
        return viewers_.reply(request, wire::Submitted{"the daemons are stopping"});
      return runs_.submit(request, frame.as<wire::Submit>());
    case wire::Signal::kKind: {
      const auto order = frame.as<wire::Signal>();
      for (const JobNumber run : targets_of(request.client, order.run))
        runs_.signal(run, order.signal);
      return;
    }
    case wire::End::kKind: {
      const auto order = frame.as<wire::End>();
      for (const JobNumber run : targets_of(request.client, order.run)) {
        if (order.drops_output) runs_.release_output(run);
        runs_.end(run, order.cause, order.signal);
      }
      return;
    }
    case wire::ShipUpload::kKind:
      return shipments_.on_upload({request.client, request.kind, request.tag, frame.payload});
    case wire::Examine::kKind:
      return examiner_.examine_all();
    case wire::Stored::kKind:
      return records_.on_stored(frame.as<wire::Stored>());
    case wire::Input::kKind:
      return attempts_.pass_input(frame.as<wire::Input>().job, frame);
    case wire::OutputTaken::kKind: {
      const auto taken = frame.as<wire::OutputTaken>();
      viewers_.on_output_taken(request.client, taken);
      return runs_.on_output_taken(taken.run);
    }
    case wire::Query::kKind: {
      auto query = frame.as<wire::Query>();
      query.client = request.client;
      if (query.topic == wire::Tunnel::kTopic) tunnels_[request.client].add(query.hosts);
      if (query.topic == wire::StacksReport::kTopic)
        wire::decode<wire::Look>(query.argument).check();
      return context_.send(kRootHost, query);
    }
    default:
      fail("a control connection has no request of kind {}", request.kind);
  }
}

std::vector<JobNumber> Root::targets_of(ClientId client, JobNumber number) const {
  return number != 0 ? std::vector{number} : viewers_.runs_read_by(client);
}

void Root::on_watch(const Request& request, const wire::Watch& watch) {
  viewers_.reply(
      request, state({.wanted = watch.run != 0 ? wire::job_id(context_.tree_id, watch.run) : ""}));
  const JobNumber run = runs_.run_of(watch.run);
  if (run == 0 && watch.run != 0 && !records_.is_awaited(watch.run)) return;
  const JobNumber job = runs_.is_in_array(watch.run) ? attempts_.find(watch.run)->main : 0;
  viewers_.watch(request.client, job != 0 ? job : run != 0 ? run : watch.run);
  if (watch.with_output) viewers_.follow(request.client, run);
}

void Root::retry_lost_hosts() {
  const HostSet hosts = members_.take_due_retries(context_.now);
  if (hosts.empty() || phase_ >= Phase::closing) return;
  members_.revive(hosts);
  context_.send(kRootHost, wire::Revive{hosts});
}

void Root::on_client_gone(ClientId client) {
  const std::vector<JobNumber> unread = viewers_.runs_read_by(client);
  viewers_.forget(client);
  if (const auto tunnel = tunnels_.extract(client)) {
    const Bytes close(wire::encode(wire::Tunnel{wire::Tunnel::Step::close}));
    context_.send(kRootHost, wire::Query{std::string(wire::Tunnel::kTopic), 0, close,
                                         tunnel.mapped(), 0, client});
  }
  records_.on_client_gone(client);
  shipments_.on_client_gone(client);
  for (const JobNumber run : unread) runs_.on_reader_gone(run);
  if (client == owner_) phase_ = std::max(phase_, Phase::ends_when_idle);
}

void Root::close() {
  phase_ = std::max(phase_, Phase::closing);
  runs_.end_all({wire::CauseKind::killed, 128 + SIGTERM,
                 "the job was ended because its daemons were stopped"},
                SIGTERM);
}

void Root::finish_opening() {
  viewers_.reply(*std::exchange(opening_, std::nullopt), state({false}));
  const wire::Cause loss = members_.first_loss();
  if (loss.is_failure()) return runs_.end_all(loss, SIGTERM, /*only_queued=*/true);
  if (context_.tree->pool.empty()) return;
  owner_ = kNoClient;
  // A pool's recorder runs from the start, to tell other hosts where the pool is.
  viewers_.send_event(records_.recorder_on(kRootHost), wire::RecordRun{});
}

void Root::advance() {
  if (opening_ && (members_.awaited().empty() ||
                   (!members_.lost().empty() && members_.first_loss().is_failure())))
    finish_opening();
  runs_.advance();
  for (const Request& request : pool_changes_.advance()) viewers_.reply(request, state({false}));
  if (phase_ < Phase::ends_when_idle || !runs_.empty() || records_.awaits_recorders()) return;
  for (const Request& closer : std::exchange(closers_, {})) viewers_.reply(closer, state({false}));
  if (std::exchange(phase_, Phase::shut_down) != Phase::shut_down) {
    context_.send(kRootHost, wire::Shutdown{attempts_.silent_hosts()});
  }
}

Millis Root::next_deadline() const {
  return std::min({attempts_.next_deadline(), runs_.next_deadline(), polls_.next_deadline(),
                   examiner_.next_deadline(), records_.next_deadline(), members_.next_retry()});
}

void Root::on_deadline() {
  records_.on_deadline();
  retry_lost_hosts();
  attempts_.on_deadline();
  runs_.advance();  // a job that has just ended has not timed out
  runs_.on_deadline();
  examiner_.on_deadline();
  polls_.on_deadline();
  advance();
}

bool Root::is_idle() const {
  return runs_.empty() && attempts_.is_idle() && polls_.is_idle() && examiner_.is_idle() &&
         viewers_.is_idle() && !records_.awaits_recorders();
}

wire::TreeState Root::state(const wire::DescribeTree& question) const {
  wire::TreeState state{.id = context_.tree_id,
                        .pool = context_.tree->pool,
                        .launcher = context_.tree->launcher,
                        .hosts = members_.hosts(),
                        .cause = members_.first_loss(),
                        .slot_per_gpu = resources_.has_slot_per_gpu()};
  for (HostIndex host = 0; host < members_.size(); ++host)
    state.hosts[host].busy = resources_.busy_slots(host);
  if (!question.with_runs) return state;
  state.runs = records_.list();
  std::erase_if(state.runs,
                [&](const wire::RunSummary& run) { return !run.answers_to(question.wanted); });
  runs_.describe(question.wanted, state);
  return state;
}

}  // namespace convene::core
