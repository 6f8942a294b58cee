#include "daemon/net/uplink.h"

#include "common/base/error.h"
#include "common/base/log.h"

namespace convene::net {
namespace {

// A new connection gets through sooner after a cut than TCP's next retransmission does.
constexpr Millis kSilenceBeforeCalling = 5000;
constexpr Millis kCallPatience = 2000;
constexpr Millis kAnswerPatience = 5000;
constexpr Millis kPauseBetweenCalls = 50;
constexpr Millis kPauseAfterFailure = 250;

}  // namespace

Uplink::Uplink(io::Loop& loop, const Membership& membership, Hooks hooks)
    : loop_(loop),
      hooks_(std::move(hooks)),
      spec_(*hooks_.core().context().tree),
      secret_(membership.secret),
      root_(membership.welcome.root),
      parent_is_at_(membership.parent_is_at),
      next_call_(loop, [this] {
        if (wants_new_link()) call(root_, Callee::root);
      }) {
  use(membership.parent);
}

void Uplink::use(std::shared_ptr<Link> link) {
  link_ = std::move(link);
  silence_ = 0;
  link_->outlast_cuts_of(patience_of(spec_));
  link_->hand_over({[this](const wire::Frame& frame) {
                      core::Node& node = hooks_.core();
                      if (frame.header.kind == wire::kRefusalKind)
                        return give_up(frame.as<wire::Reply>().message);
                      node.on_frame(node.context().shape.parent(), frame);
                    },
                    [this](const std::string& why) { on_closed(why); }});
}

void Uplink::on_closed(const std::string& why) {
  if (is_closing_) return give_up(why, true);
  log(LogLevel::info, "the link to the parent has broken: {}", why);
  dismiss(loop_, std::move(link_));
  hooks_.core().detach_parent();
  // The way down from the root may be blocked just now, and the parent waits only briefly.
  if (!dialer_)
    call(parent_is_at_,
         hooks_.core().context().shape.parent() == kRootHost ? Callee::root : Callee::old_parent);
}

bool Uplink::wants_new_link() const {
  return !is_lost_ && !dialer_ &&
         (!link_ || hooks_.core().is_parent_isolated() ||
          silence_ >= std::min(kSilenceBeforeCalling, spec_.dead_after / 2));
}

// Silence is counted in beats, so time in which this daemon did not run is not held against others.
void Uplink::beat() {
  if (is_lost_) return;
  const Millis interval = wire::Heartbeat::interval(spec_.dead_after);
  silence_ = link_ ? link_->beat(spec_.dead_after) * interval : silence_ + interval;
  // A parent gives up a broken link much sooner than a silent one.
  hooks_.core().set_isolated(!root_answers_ && silence_ > (link_ ? spec_.dead_after : interval));
  // While the root answers, it is the parent that is silent, and a new one will soon be found.
  const Millis limit = patience_of(spec_) + (root_answers_ ? 3 * core::Healing::kTimeToRejoin : 0);
  if (silence_ > limit) return give_up(fmt::format("nothing has come from it for {} ms", silence_));
  if (!next_call_.is_pending()) next_call_.soon();
}

void Uplink::call(const wire::Redirect& target, Callee callee) {
  const core::Context& context = hooks_.core().context();
  if (!context.links.can_resume(core::Links::kUp)) {
    if (!link_) give_up("too much was lost with the link");
    return;
  }
  const wire::Place& place = context.shape.place();
  const Millis patience = std::min(kCallPatience, spec_.dead_after);
  dialer_ = std::make_shared<Dialer>(
      loop_, secret_, Dialer::Call{target, {place.host, "", place}, patience, kAnswerPatience},
      [=, this](Dialer::Outcome outcome) { on_answer(std::move(outcome), target, callee); });
}

void Uplink::on_answer(Dialer::Outcome outcome, const wire::Redirect& target, Callee callee) {
  loop_.discard(std::move(dialer_));
  if (is_lost_) return;
  const bool is_welcome = outcome.link && outcome.answer.is<wire::Welcome>();
  if (callee == Callee::old_parent && !is_welcome) return next_call_.soon();
  const bool is_root = callee == Callee::root;
  if (is_root) root_answers_ = outcome.link != nullptr;
  if (is_root && outcome.nothing_listens) return give_up("the root has gone", true);
  if (!outcome.link) return next_call_.start(kPauseAfterFailure);
  if (outcome.answer.is<wire::Redirect>()) {
    const auto next = outcome.answer.as<wire::Redirect>();
    // A parent that still answers, but is cut off itself, would only take this daemon back.
    const bool is_parent = next.port == parent_is_at_.port &&
                           std::ranges::is_permutation(next.addresses, parent_is_at_.addresses);
    if (is_parent && link_ && silence_ == 0) return next_call_.start(kPauseAfterFailure);
    return next.port != 0 ? call(next, Callee::on_the_way) : next_call_.start(kPauseBetweenCalls);
  }
  if (!is_welcome) return give_up(outcome.answer.as<wire::Reply>().message);
  const HostIndex parent = outcome.answer.as<wire::Welcome>().place.parent;
  log(LogLevel::info, "the parent is now {}", spec_.hosts.at(parent).name);
  dismiss(loop_, std::move(link_));
  root_answers_ = false;
  parent_is_at_ = whereabouts_of(*outcome.link, target);
  use(std::move(outcome.link));
  hooks_.core().attach_parent(parent);
  hooks_.on_attached();
}

void Uplink::give_up(const std::string& why, bool has_root_gone) {
  is_lost_ = true;
  dismiss(loop_, std::move(link_));
  hooks_.core().detach_parent();
  hooks_.on_lost(why, has_root_gone);
}

}  // namespace convene::net
