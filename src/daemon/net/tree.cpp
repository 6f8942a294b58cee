#include "daemon/net/tree.h"

#include <algorithm>
#include <span>
#include <utility>

#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/log.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"
#include "daemon/travel/version.h"

namespace convene::net {
namespace {

std::string describe_other_version(const std::string& host, const std::string& version) {
  return fmt::format("{} has {}, but the tree runs convene {}", host,
                     version.empty() ? "an older convene" : "convene " + excerpt(version),
                     travel::kVersion);
}

}  // namespace

Tree::Tree(io::Loop& loop, exec::Children& processes, Membership membership, Hooks hooks)
    : loop_(loop),
      processes_(processes),
      hooks_(std::move(hooks)),
      secret_(membership.secret),
      spec_(*hooks_.core().context().tree),
      shape_(hooks_.core().context().shape),
      starter_(make_daemon_starter(starter_context())) {
  if (!shape_.branches().empty()) listen();
  for (const core::TreeShape::Branch& branch : shape_.branches()) children_[branch.child];
  if (!membership.parent) return;
  hooks_.on_reached(local_address(membership.parent->fd()));
  uplink_.emplace(
      loop, membership,
      Uplink::Hooks{hooks_.core, [this] { tell_whereabouts(); }, hooks_.on_parent_lost});
  tell_whereabouts();
}

void Tree::listen() {
  const std::vector<Interface> chosen = choose_interfaces(spec_.interfaces);
  if (chosen.empty())
    fail("{} has no interface that fits '{}'", name_of(shape_.self()),
         printable(join(spec_.interfaces, ",")));
  const bool is_one = !spec_.interfaces.empty() && std::ranges::all_of(chosen, [&](auto& each) {
    return each.name == chosen[0].name;
  });
  for (const Interface& interface : std::span(chosen).first(is_one ? 1 : chosen.size())) {
    if (std::ranges::find(addresses_, interface.address) == addresses_.end())
      addresses_.push_back(interface.address);
  }
  Fd listener = listen_in_range(is_one ? addresses_[0] : "", spec_.first_port, spec_.last_port);
  if (!listener && spec_.last_port != 0)
    fail_errno(fmt::format("{} cannot listen on any port from {} to {}", name_of(shape_.self()),
                           spec_.first_port, spec_.last_port));
  if (!listener) fail_errno("cannot listen for other daemons");
  gate_.emplace(loop_, std::move(listener), secret_,
                [this](const std::shared_ptr<Link>& link, const wire::Hello& hello) {
                  on_arrival(link, hello);
                });
}

// So that the parent can send on those who look for a daemon below this one.
void Tree::tell_whereabouts() {
  if (gate_)
    uplink_->send(
        {{wire::Redirect::kKind}, Bytes(wire::encode(wire::Redirect{gate_->port(), addresses_}))});
}

Bootstrap Tree::bootstrap_for(HostIndex host) const {
  return {Bytes(secret_), host, gate_ ? gate_->port() : std::uint16_t{0}, addresses_,
          spec_.dead_after};
}

void Tree::start_children() {
  starter_->start(HostSet::span(1, static_cast<HostIndex>(spec_.hosts.size())));
}

void Tree::start_again(const core::StartDaemons& order) try {
  if (closing_) return;
  for (const HostIndex host : order.children) children_[host];
  if (!order.children.empty() && !gate_) listen();
  starter_->start(order.hosts);
} catch (const Error& error) {
  for (const HostIndex host : order.children) lose(host, error.what());
}

DaemonStarter::Context Tree::starter_context() {
  return {.loop = loop_,
          .processes = processes_,
          .spec = spec_,
          .shape = shape_,
          .bootstrap_for = [this](HostIndex host) { return bootstrap_for(host); },
          .is_awaited =
              [this](HostIndex host) {
                return children_.contains(host) && children_.at(host).is_starting;
              },
          .on_failed = [this](HostIndex host, std::string why) { lose(host, std::move(why)); },
          .on_detached = [this](HostIndex host, bool has_ended) { on_detached(host, has_ended); },
          .on_process_ended = hooks_.on_child_gone};
}

// Once a child is up its link decides, since ssh's own connection may drop and do no harm.
void Tree::on_detached(HostIndex host, bool has_daemon_ended) {
  Child& child = children_.at(host);
  child.time_to_call_again = has_daemon_ended ? 0 : kTimeToCallAgain / 4;
  child.detached_at = monotonic_millis();
  if (!child.link && !closing_)
    hooks_.core().healing().on_link_broken(host, child.time_to_call_again, "");
  hooks_.on_child_gone();
}

// The root's index if no one host below this one is meant.
HostIndex Tree::host_named(std::string_view name) const try {
  const HostIndex first = shape_.self() + 1;
  const auto found =
      match_host(name, (shape_.is_root() ? spec_.hosts.size() : shape_.place().end) - first,
                 [&](std::size_t i) { return std::string_view(name_of(first + i)); });
  return found ? static_cast<HostIndex>(first + *found) : kRootHost;
} catch (const Error&) {
  return kRootHost;
}

void Tree::on_arrival(const std::shared_ptr<Link>& link, const wire::Hello& hello) {
  const auto refuse = [&](std::string why) { link->close_with({Status::denied, std::move(why)}); };
  const bool is_new = hello.former.host == kRootHost;
  const HostIndex host = hello.host != kRootHost ? hello.host : host_named(hello.name);
  if (!shape_.covers(host) || host >= spec_.hosts.size())
    return refuse(fmt::format("it expects no host named '{}'", printable(hello.name)));
  if (closing_) return refuse("the tree is closing");
  if (is_new) starter_->on_called(host);
  core::Healing& healing = hooks_.core().healing();
  const core::Admission admission =
      is_new ? healing.admit_new(host) : healing.admit_again(hello.former);
  if (admission.verdict == core::Admission::refuse) return refuse(admission.why);
  const bool is_child = admission.verdict == core::Admission::accept;
  if (is_new && is_child && hello.version != travel::kVersion) {
    const std::string why = describe_other_version(name_of(host), hello.version);
    refuse(why);
    return lose(host, why + "\ninstall the same version on every host");
  }
  if (is_new && shape_.is_root() && !settle_address(link, is_child)) return;
  if (is_child) return welcome(admission.place, link, is_new);
  link->hand_over({[](const wire::Frame&) {}, [](const std::string&) {}});
  Child* next =
      admission.verdict == core::Admission::pass_on ? &children_.at(admission.place.host) : nullptr;
  if (is_new && next->whereabouts.port == 0) return next->callers.push_back(link);
  link->send(next != nullptr ? next->whereabouts : wire::Redirect());
  dismiss(loop_, link);
}

// A daemon takes the address of its own end of the link for the one at which others reach it. Under
// Slurm one runs beside the root, and gets through on any address, even one that leads nowhere.
// So it is kept waiting until another has called, and then sent to the address which that one used.
bool Tree::settle_address(const std::shared_ptr<Link>& link, bool is_child) {
  const std::string address = local_address(link->fd());
  const bool is_neighbour = is_child && wire::launcher_traits(spec_.launcher).is_job_step &&
                            spec_.hosts.size() > 2 && peer_address(link->fd()) == address;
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

void Tree::welcome(const wire::Place& place, const std::shared_ptr<Link>& link, bool is_new) {
  const HostIndex host = place.host;
  log(LogLevel::info, "{} has joined", name_of(host));
  Child& child = children_[host];
  dismiss(loop_, std::exchange(child.link, link));
  child.is_starting = false;
  child.time_to_call_again = kTimeToCallAgain;
  link->outlast_cuts_of(patience_of(spec_));
  link->hand_over({[this, host](const wire::Frame& frame) { on_child_frame(host, frame); },
                   [this, host](const std::string& why) { on_link_closed(host, why); }});
  wire::Welcome welcome{place};
  if (is_new)
    welcome = {place, hooks_.core().context().tree_id, spec_,
               uplink_ ? uplink_->root() : wire::Redirect()};
  link->send(welcome);
  hooks_.core().attach_child(host);
}

void Tree::send(HostIndex hop, const wire::Frame& frame) {
  if (hop < shape_.self()) return uplink_->send(frame);
  const auto found = children_.find(hop);
  if (found != children_.end() && found->second.link) found->second.link->send(frame);
}

void Tree::beat() {
  const Millis interval = wire::Heartbeat::interval(spec_.dead_after);
  if (uplink_) uplink_->beat();
  std::vector<HostIndex> hosts;
  for (const auto& [host, child] : children_) hosts.push_back(host);
  for (const HostIndex host : hosts) {
    Child& child = children_.at(host);
    if (child.link) {
      judge_silence(host, child.link->beat(spec_.dead_after) * interval);
    } else if (child.is_starting && ++child.beats_starting * interval > starter_->patience(host)) {
      lose(host, starter_->explain_delay(host));
    }
  }
}

// Networks come back, so a job that could only die of the loss is given much longer.
void Tree::judge_silence(HostIndex host, Millis silence) {
  Child& child = children_.at(host);
  const bool is_cut_off = uplink_ && uplink_->silence() > spec_.dead_after / 2;
  child.excused_silence = is_cut_off ? silence : std::min(child.excused_silence, silence);
  if (silence <= spec_.dead_after) {
    if (std::exchange(child.is_reported_silent, false))
      hooks_.core().healing().tell_jobs_on(HostSet::only(host), name_of(host) + " answers again");
    return;
  }
  const bool is_patient = !closing_ && hooks_.core().healing().needs_patience(HostSet::only(host));
  if (!is_patient || silence > patience_of(spec_)) {
    is_any_host_silent_ = true;
    lose(host, fmt::format("lost {}: nothing has come from it for {}\nit is cut off, down or "
                           "frozen; --dead-after sets the limit",
                           name_of(host),
                           seconds_of(child.is_reported_silent && is_patient ? patience_of(spec_)
                                                                             : spec_.dead_after)));
  } else if (silence - child.excused_silence > spec_.dead_after &&
             !std::exchange(child.is_reported_silent, true)) {
    hooks_.core().healing().tell_jobs_on(
        HostSet::only(host),
        fmt::format("nothing has come from {} for {}; the job waits up to {} for it (--dead-after)",
                    name_of(host), seconds_of(spec_.dead_after), seconds_of(patience_of(spec_))));
  }
}

void Tree::on_child_frame(HostIndex host, const wire::Frame& frame) {
  if (frame.is<wire::Redirect>()) {
    Child& child = children_.at(host);
    child.whereabouts = frame.as<wire::Redirect>();
    for (std::shared_ptr<Link>& caller : std::exchange(child.callers, {})) {
      caller->send(child.whereabouts);
      dismiss(loop_, std::move(caller));
    }
  } else if (frame.header.kind == wire::kRefusalKind) {  // it cannot go on, and says why
    lose(host,
         fmt::format("lost the daemon on {}: {}", name_of(host), frame.as<wire::Reply>().message));
  } else {
    hooks_.core().on_frame(host, frame);
  }
}

// What started it stays: that tells whether the daemon has ended, and then when it has cleaned up.
void Tree::on_link_closed(HostIndex host, const std::string& why) {
  Child& child = children_.at(host);
  dismiss(loop_, std::move(child.link));
  if (closing_) return hooks_.on_child_gone();
  if (monotonic_millis() - child.detached_at > kTimeToCallAgain)
    child.time_to_call_again = kTimeToCallAgain;
  hooks_.core().healing().on_link_broken(
      host, child.time_to_call_again, fmt::format("lost the daemon on {}: {}", name_of(host), why));
}

void Tree::lose(HostIndex host, std::string message) {
  log(LogLevel::info, "{}", message);
  if (!closing_) hooks_.core().healing().on_child_lost(host, std::move(message));
  drop(host);
}

void Tree::drop(HostIndex host) {
  auto entry = children_.extract(host);
  if (!entry) return;
  starter_->cancel(host);
  dismiss(loop_, std::move(entry.mapped().link));
  for (std::shared_ptr<Link>& caller : entry.mapped().callers) dismiss(loop_, std::move(caller));
  hooks_.on_child_gone();
}

void Tree::close(const HostSet& silent) {
  dismiss(loop_, std::move(neighbour_));
  closing_ = true;
  starter_->stop_starting();
  if (uplink_) uplink_->expect_close();
  HostSet unwanted = silent;
  for (const auto& [host, child] : children_) {
    if (!child.link) unwanted.add(host);
  }
  for (const HostIndex host : unwanted) drop(host);
  if (!silent.empty()) is_any_host_silent_ = true;
}

void Tree::drop_children() {
  closing_ = true;
  starter_->stop_starting();
  while (!children_.empty()) drop(children_.begin()->first);
  starter_->cancel_all();
}

std::vector<std::pair<HostIndex, const Link*>> Tree::links() const {
  std::vector<std::pair<HostIndex, const Link*>> all;
  if (uplink_ && uplink_->link() != nullptr) all.emplace_back(shape_.parent(), uplink_->link());
  for (const auto& [host, child] : children_) {
    if (child.link) all.emplace_back(host, child.link.get());
  }
  return all;
}

bool Tree::has_children() const {
  const auto is_there = [](const auto& entry) { return entry.second.link != nullptr; };
  return closing_ &&
         (starter_->is_running(is_any_host_silent_) || std::ranges::any_of(children_, is_there));
}

}  // namespace convene::net
