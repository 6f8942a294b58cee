#include "daemon/net/tree.h"

#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "daemon/exec/inheritance.h"
#include "daemon/net/remote_start.h"

namespace convene::net {
namespace {

constexpr int kMostShellAttempts = 6;
constexpr Millis kShellRetryDelay = 200;

// A login, and then a connection back that may have to time out.
Millis time_to_start(const wire::TreeSpec& tree) {
  return tree.launcher == "ssh" ? 2 * tree.dead_after + 5000 : 2 * tree.dead_after + 60000;
}

double seconds(Millis millis) {
  return static_cast<double>(millis) / 1000;
}

void dismiss(io::Loop& loop, std::shared_ptr<Link> link) {
  if (!link) return;
  link->close();
  loop.discard(std::move(link));
}

}  // namespace

Tree::Tree(io::Loop& loop, exec::Children& processes, Membership membership, Hooks hooks)
    : loop_(loop),
      processes_(processes),
      hooks_(std::move(hooks)),
      secret_(std::move(membership.secret)),
      spec_(*hooks_.core().context().tree),
      shape_(hooks_.core().context().shape),
      parent_(std::move(membership.parent)) {
  if (parent_) {
    parent_->outlast_cuts_of(spec_.dead_after);
    parent_->hand_over({[this](const wire::Frame& frame) { hooks_.core().on_frame(frame); },
                        [this](const std::string& why) { lose_parent(why); }});
    hooks_.on_reached(local_address(parent_->fd()));
  }
  if (shape_.branches().empty()) return;
  Fd listener = membership.listener ? std::move(membership.listener) : listen_on_all_addresses();
  if (!listener) fail_errno("cannot listen for other daemons");
  gate_.emplace(loop, std::move(listener), secret_,
                [this](const std::shared_ptr<Link>& link, wire::Hello hello) {
                  on_arrival(link, std::move(hello));
                });
  addresses_ = own_addresses();
  for (const core::TreeShape::Branch& branch : shape_.branches()) children_[branch.child];
}

Bootstrap Tree::bootstrap_for(HostIndex host) const {
  return {Bytes(secret_), host, gate_ ? gate_->port() : std::uint16_t{0}, addresses_,
          spec_.dead_after};
}

void Tree::start_children() {
  start(HostSet::span(1, static_cast<HostIndex>(spec_.hosts.size())));
}

void Tree::restart(const HostSet& hosts) {
  if (closing_) return;
  for (auto& [host, child] : children_) {
    if (!hosts.contains(host)) continue;
    drop(child);
    child = {};
  }
  start(hosts);
}

void Tree::start(const HostSet& hosts) {
  for (const auto& [host, child] : children_) {
    if (spec_.launcher == "ssh" && hosts.contains(host)) start_shell(host);
  }
  if (spec_.launcher != "slurm" || !shape_.is_root() || hosts.empty()) return;
  for (Step& earlier : steps_) earlier.hosts = earlier.hosts.minus(hosts);
  wire::TreeSpec part = spec_;
  part.hosts.resize(1);
  for (const HostIndex host : hosts) part.hosts.push_back(spec_.hosts[host]);
  exec::Subprocess::Request request = srun_request(part, bootstrap_for(kRootHost));
  exec::mark_step_environment(request.env);
  const auto step = steps_.insert(steps_.end(), {hosts});
  step->srun = std::make_unique<exec::Subprocess>(
      loop_, processes_, std::move(request),
      [this, step](const auto& outcome) { on_srun_exit(step, outcome); });
}

void Tree::start_shell(HostIndex host) {
  log(LogLevel::info, "starting a daemon on {}", name_of(host));
  children_.at(host).shell = std::make_unique<exec::Subprocess>(
      loop_, processes_, ssh_request(spec_, bootstrap_for(host)),
      [this, host](const auto& outcome) { on_shell_exit(host, outcome); });
}

// Once a child is up its link decides, since ssh's own connection may drop and do no harm.
void Tree::on_shell_exit(HostIndex host, const exec::Subprocess::Outcome& outcome) {
  Child& child = children_.at(host);
  child.shell.reset();
  if (child.state != Child::State::starting) return hooks_.on_child_gone();
  if (ssh_is_worth_retrying(outcome) && ++child.attempts < kMostShellAttempts) {
    child.retry = std::make_unique<io::Timer>(loop_, [this, host] { start_shell(host); });
    return child.retry->start(kShellRetryDelay * child.attempts + host % 16 * 20);
  }
  lose(host, fmt::format("cannot start convened on {}: {}\n{}", name_of(host), outcome.describe(),
                         ssh_advice(spec_, host, outcome)));
}

void Tree::on_srun_exit(std::list<Step>::iterator step, const exec::Subprocess::Outcome& outcome) {
  const HostSet hosts = step->hosts;
  steps_.erase(step);
  for (const auto& [host, child] : children_) {
    if (child.state != Child::State::starting || !hosts.contains(host)) continue;
    lose(host, fmt::format("cannot start convened on {} with srun: {}", name_of(host),
                           outcome.describe()));
  }
  hooks_.on_child_gone();
}

// The root's index if no one host below this one is meant.
HostIndex Tree::host_named(std::string_view name) const try {
  const HostIndex first = shape_.self() + 1;
  const auto found = match_host(name, shape_.branches().back().end - first, [&](std::size_t i) {
    return std::string_view(name_of(first + i));
  });
  return found ? static_cast<HostIndex>(first + *found) : kRootHost;
} catch (const Error&) {
  return kRootHost;
}

void Tree::on_arrival(const std::shared_ptr<Link>& link, wire::Hello hello) {
  const HostIndex host = hello.host != kRootHost ? hello.host : host_named(hello.name);
  const core::TreeShape::Branch* branch = shape_.branch_of(host);
  const auto refuse = [&](std::string why) { link->close_with({Status::denied, std::move(why)}); };
  if (branch == nullptr) {
    return refuse(fmt::format("it expects no host named '{}'", printable(hello.name)));
  }
  Child& child = children_.at(branch->child);
  if (child.state == Child::State::gone) {
    return refuse("it has given up on " + name_of(branch->child));
  }
  if (child.state == Child::State::up && host == branch->child) {
    return refuse(name_of(host) + " has already joined");
  }
  if (shape_.is_root() && !settle_address(link, host == branch->child)) return;
  if (host == branch->child) return welcome(host, link, std::move(hello));
  link->hand_over({[](const wire::Frame&) {}, [](const std::string&) {}});
  child.callers.push_back(link);
  if (child.state == Child::State::up) send_callers_on(child);
}

// A daemon takes the address of its own end of the link for the one at which others reach it. Under
// Slurm one runs beside the root, and gets through on any address, even one that leads nowhere.
// So it is kept waiting until another has called, and then sent to the address which that one used.
bool Tree::settle_address(const std::shared_ptr<Link>& link, bool is_child) {
  const std::string address = local_address(link->fd());
  const bool is_neighbour = is_child && spec_.launcher == "slurm" && spec_.hosts.size() > 2 &&
                            peer_address(link->fd()) == address;
  const auto send_on = [this](std::shared_ptr<Link> caller) {
    if (caller) caller->send(wire::Redirect{gate_->port(), {reached_at_}});
    dismiss(loop_, std::move(caller));
  };
  if (reached_at_.empty() && is_neighbour && !neighbour_) {
    link->hand_over({[](const wire::Frame&) {}, [](const std::string&) {}});
    neighbour_ = link;
    return false;
  }
  if (reached_at_.empty()) {
    reached_at_ = address;
    hooks_.on_reached(address);
    send_on(std::move(neighbour_));
  }
  if (!is_neighbour || address == reached_at_) return true;
  send_on(link);
  return false;
}

void Tree::welcome(HostIndex host, const std::shared_ptr<Link>& link, wire::Hello hello) {
  log(LogLevel::info, "{} has joined", name_of(host));
  Child& child = children_.at(host);
  child.state = Child::State::up;
  child.link = link;
  child.whereabouts = {hello.port, std::move(hello.addresses)};
  link->outlast_cuts_of(spec_.dead_after);
  link->hand_over({[this, host](const wire::Frame& frame) { on_child_frame(host, frame); },
                   [this, host](const std::string& why) { on_link_closed(host, why); }});
  link->send(wire::Welcome{host, hooks_.core().context().tree_id, spec_});
  for (const wire::Frame& frame : std::exchange(child.backlog, {})) link->send(frame);
  send_callers_on(child);
}

void Tree::send_callers_on(Child& child) {
  for (std::shared_ptr<Link>& caller : std::exchange(child.callers, {})) {
    caller->send(child.whereabouts);
    dismiss(loop_, std::move(caller));
  }
}

void Tree::send(HostIndex hop, const wire::Frame& frame) {
  const auto found = children_.find(hop);
  if (found == children_.end()) {
    if (parent_) parent_->send(frame);
  } else if (found->second.link) {
    found->second.link->send(frame);
  } else if (found->second.state == Child::State::starting) {
    found->second.backlog.push_back(frame);
  }
}

void Tree::beat() {
  const Millis interval = wire::Heartbeat::interval(spec_.dead_after);
  const auto is_silent = [&](Link& link) {
    return link.beat(spec_.dead_after) * interval > spec_.dead_after;
  };
  const auto silence = [&] {
    return fmt::format("nothing has come from it for {:g} s", seconds(spec_.dead_after));
  };
  if (parent_ && is_silent(*parent_)) lose_parent(silence());
  for (auto& [host, child] : children_) {
    if (child.link && is_silent(*child.link)) {
      srun_is_stuck_ = true;
      lose(host,
           fmt::format("lost {}: {}\nit is cut off, down or frozen; --dead-after sets the limit",
                       name_of(host), silence()));
    } else if (child.state == Child::State::starting &&
               ++child.beats_starting * interval > time_to_start(spec_)) {
      give_up_starting(host);
    }
  }
}

void Tree::give_up_starting(HostIndex host) {
  const exec::Subprocess* starter =
      steps_.empty() ? children_.at(host).shell.get() : steps_.back().srun.get();
  const std::string said = starter != nullptr ? starter->last_words() : "";
  lose(host, fmt::format("cannot start convened on {}: it has not answered after {:g} s{}\n"
                         "`convene doctor` checks each host; --dead-after allows more time",
                         name_of(host), seconds(time_to_start(spec_)),
                         said.empty() ? "" : "; the last message was: " + said));
}

// A daemon that cannot go on says why before it hangs up.
void Tree::on_child_frame(HostIndex host, const wire::Frame& frame) {
  if (frame.header.kind != wire::kRefusalKind) return hooks_.core().on_frame(frame);
  on_link_closed(host, frame.as<wire::Reply>().message);
}

void Tree::on_link_closed(HostIndex host, const std::string& why) {
  if (!closing_) return lose(host, fmt::format("lost the daemon on {}: {}", name_of(host), why));
  // Its shell stays until the remote end has cleaned up.
  Child& child = children_.at(host);
  child.state = Child::State::gone;
  dismiss(loop_, std::move(child.link));
  hooks_.on_child_gone();
}

void Tree::lose(HostIndex host, std::string message) {
  log(LogLevel::info, "{}", message);
  drop(children_.at(host));
  if (!closing_) hooks_.core().on_child_lost(host, std::move(message));
  hooks_.on_child_gone();
}

void Tree::drop(Child& child) {
  child.state = Child::State::gone;
  child.shell.reset();
  child.retry.reset();
  child.backlog.clear();
  dismiss(loop_, std::move(child.link));
  for (std::shared_ptr<Link>& caller : std::exchange(child.callers, {})) {
    dismiss(loop_, std::move(caller));
  }
}

void Tree::lose_parent(const std::string& why) {
  dismiss(loop_, std::move(parent_));
  hooks_.on_parent_lost(why);
}

void Tree::close(const HostSet& silent) {
  dismiss(loop_, std::move(neighbour_));
  closing_ = true;
  for (auto& [host, child] : children_) {
    if (child.state == Child::State::starting || silent.contains(host)) drop(child);
  }
  if (!silent.empty()) srun_is_stuck_ = true;
}

void Tree::drop_children() {
  closing_ = true;
  for (auto& [host, child] : children_) drop(child);
  steps_.clear();
}

std::vector<std::pair<HostIndex, const Link*>> Tree::links() const {
  std::vector<std::pair<HostIndex, const Link*>> all;
  if (parent_) all.emplace_back(shape_.parent(), parent_.get());
  for (const auto& [host, child] : children_) {
    if (child.link) all.emplace_back(host, child.link.get());
  }
  return all;
}

bool Tree::has_children() const {
  return (!steps_.empty() && !srun_is_stuck_) ||
         std::any_of(children_.begin(), children_.end(),
                     [](const auto& entry) { return entry.second.link || entry.second.shell; });
}

}  // namespace convene::net
