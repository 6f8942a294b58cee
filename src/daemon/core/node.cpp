// The node's side of the tree and of its ranks' processes. Their requests are in requests.cpp.
#include "daemon/core/node.h"

#include <csignal>

#include "daemon/core/root/root.h"

namespace convene::core {

Node::Node(std::string tree_id, std::shared_ptr<wire::TreeSpec> tree, wire::Place place,
           Millis epoch)
    : context_(std::move(tree_id), std::move(tree), place) {
  context_.epoch = epoch;
  if (place.host == kRootHost) root_ = std::make_unique<Root>(context_);
}

Node::~Node() = default;

Millis Node::next_deadline() const {
  return std::min({context_.reports_due.next(), context_.waits.next_deadline(),
                   context_.links.next_deadline(), healing_.next_deadline(),
                   hidden_waits_.next_deadline(), gatherings_.next_deadline(),
                   root_ ? root_->next_deadline() : kNever});
}

void Node::on_deadline() {
  while (const auto job = context_.reports_due.take_due(context_.now)) context_.report(*job);
  while (const auto wait = context_.waits.next_overdue(context_.now)) {
    context_.settle(*wait, {Status::timeout, "the key was not put in time"});
  }
  hidden_waits_.on_deadline();
  gatherings_.on_deadline();
  healing_.on_deadline();
  context_.links.on_deadline();
  if (root_) root_->on_deadline();
}

bool Node::is_idle() const {
  return context_.jobs.empty() && context_.waits.all().empty() && fences_.open().empty() &&
         gets_.is_idle() && gatherings_.is_idle() && context_.links.is_idle() &&
         (!root_ || root_->is_idle());
}

void Node::on_frame(HostIndex from, const wire::Frame& frame) {
  const HostIndex self = context_.shape.self();
  if (from != self && !context_.links.receive(from < self ? Links::kUp : from, frame)) return;
  if (frame.is<wire::Fetch>()) {
    gets_.on_fetch(frame);  // on every hop, since any of them may know that its target is lost
  } else if (frame.is<wire::FenceReady>()) {
    fences_.on_ready(from, frame.as<wire::FenceReady>());
  } else if (frame.is<wire::Gathered>()) {
    gatherings_.add(frame.as<wire::Gathered>());
  } else if (frame.is<wire::Isolated>()) {
    update_isolation(is_itself_isolated_, frame.as<wire::Isolated>().is_so);
  } else if (wire::is_between_shippers(frame.header.kind)) {
    context_.effects.orders.emplace_back(ToShipper{{{frame.header.kind, from}, frame.payload}});
  } else if (root_ && from > self && frame.is<wire::Probe>()) {
    context_.forward(frame.header.sender, frame);
  } else if (from > self && Links::is_numbered(frame.header.kind)) {
    root_ ? root_->on_frame(frame) : context_.links.send_up(frame);
  } else if (frame.header.tag != self) {
    context_.links.send_toward(frame);
  } else {
    deliver(frame);
  }
  context_.links.handled();
}

void Node::deliver(const wire::Frame& frame) {
  std::vector<Order>& orders = context_.effects.orders;
  switch (frame.header.kind) {
    case wire::FenceDone::kKind:
      return fences_.on_done(frame);
    case wire::Fetched::kKind:
      return gets_.on_fetched(frame.as<wire::Fetched>());
    case wire::Launch::kKind:
      return on_launch(frame);
    case wire::Told::kKind: {
      auto told = frame.as<wire::Told>();
      return context_.settle(told.wait, std::move(told.reply));
    }
    case wire::SignalRanks::kKind: {
      const auto order = frame.as<wire::SignalRanks>();
      if (Job* job = pass_down(order.job, frame)) on_signal(*job, order);
      return;
    }
    case wire::Gone::kKind: {
      const auto gone = frame.as<wire::Gone>();
      if (Job* job = pass_down(gone.job, frame)) {
        job->gone.add(gone.ranks);
        job->dead.add(gone.dead);
        fences_.fail_those_missing_a_member();
      }
      return;
    }
    case wire::Forget::kKind:
      orders.emplace_back(frame.as<wire::Forget>());
      if (Job* job = pass_down(frame.as<wire::Forget>().job, frame)) forget(*job);
      return;
    case wire::Input::kKind: {
      const auto input = frame.as<wire::Input>();
      const Job* job = context_.find_job(input.job);
      if (job != nullptr && job->spec.input == wire::InputMode::all) pass_down(input.job, frame);
      orders.emplace_back(input);
      return;
    }
    case wire::Query::kKind: {
      const auto query = frame.as<wire::Query>();
      if (query.topic == wire::StacksReport::kTopic) gatherings_.begin(query);
      query.hosts.empty() ? pass_to_all(frame) : context_.links.send_down(frame, query.hosts);
      if (query.hosts.empty() || query.hosts.contains(context_.shape.self())) {
        orders.emplace_back(query);
      }
      return;
    }
    case wire::Probe::kKind:
      return healing_.on_probe_back(frame.as<wire::Probe>());
    case wire::Revive::kKind:
      return on_revive(frame);
    case wire::Leave::kKind:
      orders.emplace_back(wire::Leave{});
      return;
    case wire::Died::kKind:
      pass_to_hosts_with_jobs(frame);
      orders.emplace_back(frame.as<wire::Died>());
      return;
    case wire::Shutdown::kKind:
      pass_to_all(frame);
      orders.emplace_back(frame.as<wire::Shutdown>());
      return;
    case wire::ShipRelease::kKind:
      pass_to_all(frame);
      orders.emplace_back(ToShipper{frame});
      return;
    case wire::OutputTaken::kKind:
      orders.emplace_back(frame.as<wire::OutputTaken>());
      return;
    case wire::Prepare::kKind:
      orders.emplace_back(frame.as<wire::Prepare>());
      return;
    case wire::WarmUp::kKind:
      orders.emplace_back(wire::WarmUp{own_command_.applied_to(frame.as<wire::WarmUp>().spec)});
      return;
    case wire::CoolDown::kKind:
      orders.emplace_back(frame.as<wire::CoolDown>());
      return;
    case wire::ToClient::kKind:
      orders.emplace_back(frame.as<wire::ToClient>());
      return;
    case wire::HostsLost::kKind:
      if (const auto lost = frame.as<wire::HostsLost>(); lost.from_root) {
        pass_to_hosts_with_jobs(frame);
        return on_hosts_lost(lost.hosts);
      }
      [[fallthrough]];
    default:
      if (root_) root_->on_frame(frame);
  }
}

// Sends the frame on to the children with ranks of the job, if that is known here.
Job* Node::pass_down(JobNumber number, const wire::Frame& frame) {
  Job* job = context_.find_job(number);
  if (job != nullptr) context_.links.send_down(frame, job->hosts_below);
  return job;
}

void Node::pass_to_all(const wire::Frame& frame) {
  context_.links.send_down(frame, HostSet::span(0, limits::kHosts + 1));
}

void Node::pass_to_hosts_with_jobs(const wire::Frame& frame) {
  HostSet hosts;
  for (const auto& [number, job] : context_.jobs) hosts.add(job.hosts_below);
  context_.links.send_down(frame, hosts);
}

void Node::on_client_frame(const wire::FromClient& message) {
  if (root_) return root_->on_client_frame(message);
  tell_root(message);
}

void Node::tell_client(const wire::ToClient& message) {
  context_.send(wire::host_of_client(message.client), message);
}

void Node::tell_shipper(HostIndex link, const wire::Frame& frame) {
  const TreeShape::Branch* branch = context_.shape.branch_of(link);
  const bool exists = link == Links::kUp ? !root_ : branch != nullptr && branch->child == link;
  if (exists) context_.links.send_unkept(link, frame);
}

void Node::on_launch(const wire::Frame& frame) {
  wire::JobSpec spec = own_command_.applied_to(frame.as<wire::Launch>().spec);
  const JobNumber number = spec.number;
  const Job& job = context_.jobs.try_emplace(number, std::move(spec), context_.shape).first->second;
  pass_down(number, frame);
  if (!job.local.empty()) context_.effects.orders.emplace_back(StartRanks{number});
}

void Node::on_signal(Job& job, const wire::SignalRanks& order) {
  job.ending = job.ending || order.ending;
  if (job.local.empty()) return;
  context_.effects.orders.emplace_back(order);
  if (order.signal == SIGSTOP || order.signal == SIGCONT)
    job.is_suspended = order.signal == SIGSTOP;
  if (!order.ending) return;
  for (const Rank rank : job.local) fail_waits_of({job.number(), rank}, "the job is ending");
  context_.progress(job).ending = true;
  context_.report(job.number());
}

void Node::attach_child(HostIndex child) {
  healing_.on_attached(child);
  if (is_itself_isolated_ || is_parent_isolated_)
    context_.links.send_unkept(
        child, {{wire::Isolated::kKind}, Bytes(wire::encode(wire::Isolated{true}))});
}

void Node::attach_parent(HostIndex parent) {
  context_.shape.set_parent(parent);
  context_.links.attach(Links::kUp);
  fences_.send_up_again();
  context_.effects.orders.emplace_back(ToShipper{{{wire::ShipRelinked::kKind}}});
  update_isolation(false, false);
}

void Node::update_isolation(bool itself, bool parent) {
  const bool was_so = is_itself_isolated_ || is_parent_isolated_;
  const bool is_so = itself || parent;
  is_itself_isolated_ = itself;
  is_parent_isolated_ = parent;
  if (is_so == was_so) return;
  const wire::Frame frame{{wire::Isolated::kKind}, Bytes(wire::encode(wire::Isolated{is_so}))};
  for (const TreeShape::Branch& branch : context_.shape.branches())
    context_.links.send_unkept(branch.child, frame);
  context_.effects.orders.emplace_back(wire::Isolated{is_so});
}

void Node::on_hosts_lost(const HostSet& hosts) {
  healing_.on_hosts_lost(hosts);
  for (auto& [number, job] : context_.jobs) {
    job.lost_hosts.add(hosts);
    for (const auto& [first, end] : hosts.ranges()) {
      const RankSet lost = job.spec.placement.ranks_on(first, end).minus(job.gone);
      job.gone.add(lost);
      job.dead.add(lost);
    }
  }
  fences_.fail_those_missing_a_member();
  gets_.fetch_again();
}

// A new host's name goes to every daemon, and otherwise only the hosts' ancestors need hear.
void Node::on_revive(wire::Frame frame) {
  auto order = frame.as<wire::Revive>();
  if (order.hosts.empty()) return;
  if (root_) {
    order.life = ++last_life_;
    frame.payload = Bytes(wire::encode(order));
  }
  std::vector<wire::Host>& table = context_.tree->hosts;
  if (table.size() + order.added.size() == order.hosts.back() + 1)
    table.insert(table.end(), order.added.begin(), order.added.end());
  order.added.empty() ? context_.links.send_down(frame, order.hosts) : pass_to_all(frame);
  context_.effects.orders.emplace_back(StartDaemons{order.hosts, healing_.revive(order)});
}

void Node::on_cut_off(int signal) {
  for (auto& [number, job] : context_.jobs) {
    if (!job.ending) on_signal(job, {number, signal, true});
  }
}

void Node::forget(Job& job) {
  const JobNumber number = job.number();
  job.unreported.reset();
  job.gone = RankSet::span(0, job.spec.size());
  for (const Rank rank : job.local) fail_waits_of({number, rank}, "the job has ended");
  for (const Rank rank : job.local) gets_.on_change({number, rank});
  fences_.fail_those_missing_a_member();
  gets_.forget(number);
  context_.reports_due.cancel(number);
  context_.jobs.erase(number);
  fences_.forget(number);
}

void Node::fail_waits_of(Proc waiter, const char* why) {
  for (const WaitId id : context_.waits.of(waiter)) {
    const Wait& wait = *context_.waits.find(id);
    if (wait.kind == wire::Abort::kKind) {
      context_.settle(id, {});
    } else {
      context_.settle(id, {wait.stranded ? Status::rank_gone : Status::job_ending, why});
    }
  }
}

void Node::on_ranks_bound(JobNumber number, std::vector<wire::RankBinding> bindings) {
  Job* job = context_.find_job(number);
  for (std::size_t i = 0; job != nullptr && i < bindings.size(); ++i) {
    job->ranks.at(i).binding = std::move(bindings[i]);
  }
}

void Node::on_job_moved(JobNumber number, std::string directory,
                        std::vector<wire::Program> programs) {
  wire::JobSpec& spec = context_.jobs.at(number).spec;
  spec.directory = std::move(directory);
  spec.programs = std::move(programs);
}

void Node::on_rank_started(Proc proc, std::int32_t pid) {
  Job* job = context_.find_job(proc.job);
  if (job == nullptr) return;
  LocalRank& rank = job->at(proc.rank);
  rank.pid = pid;
  if (rank.phase == Phase::starting) rank.phase = Phase::running;
}

void Node::on_all_started(JobNumber number) {
  if (Job* job = context_.find_job(number)) {
    context_.progress(*job).started = true;
    context_.report(number);
  }
}

// A rank's exit settles everything that waits on it.
void Node::on_rank_exit(JobNumber number, wire::RankExit exit) {
  Job* job = context_.find_job(number);
  if (job == nullptr) return;
  const Proc proc{number, exit.rank};
  LocalRank& rank = job->at(exit.rank);
  if (rank.phase != Phase::exited) ++job->exits;
  const bool finalized = std::exchange(rank.phase, Phase::exited) == Phase::finalized;
  exit.ended_by_convene = job->ending;
  rank.exit = exit;
  job->gone.add(exit.rank);
  job->in_library.remove(exit.rank);
  if (!finalized || exit.status() != 0) job->dead.add(exit.rank);

  wire::Progress& progress = context_.progress(*job);
  progress.exits.push_back(exit);
  if (!finalized) progress.unfinalized.add(exit.rank);
  if (exit.status() != 0 && !job->ending) context_.report(number);
  hidden_waits_.on_change(*job);

  fail_waits_of(proc, "the rank has exited");
  fences_.fail_those_missing_a_member();
  gets_.on_change(proc);
  gets_.on_change({number, kJobWide});
}

void Node::on_all_done(JobNumber number, std::string if_nobody_joined) {
  if (Job* job = context_.find_job(number)) {
    context_.progress(*job).done = true;
    context_.progress(*job).if_nobody_joined = std::move(if_nobody_joined);
    context_.report(number);
  }
}

void Node::on_trouble(wire::Cause cause) {
  context_.report(cause.job);
  tell_root(wire::Trouble{std::move(cause)});
}

}  // namespace convene::core
