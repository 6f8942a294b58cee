#include "daemon/rendezvous/leader.h"

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/control_messages.h"

namespace convene::rendezvous {
namespace {

// A second claim to a seat is either a mistake, or a replacement for a copy whose host has vanished
// without closing its connection. Whether the holder is still heard from tells which.
constexpr std::uint32_t kBeatsToProveLife = 4;
constexpr std::uint32_t kBeatsToLoseSeat = 10;
constexpr std::uint32_t kBeatsToArrive = 60;
constexpr std::size_t kMostWithoutSeat = 256;
constexpr Millis kFarewellPatience = 3000;
constexpr Millis kTimeToCallAgain = kLongestPause + 500;

}  // namespace

Leader::Leader(const Meeting& meeting, Fd listener)
    : meeting_(meeting),
      terms_(meeting.terms),
      seats_(terms_.self.copies),
      last_arrival_(monotonic_millis()),
      next_remark_(last_arrival_ + kFirstRemark),
      beat_(meeting.loop, [this] { beat(); }),
      review_(meeting.loop, [this] { review(); }),
      farewell_(meeting.loop, [this] { leave(); }),
      gate_(meeting.loop, std::move(listener), meeting.key,
            [this](const std::shared_ptr<net::Link>& link, const wire::Hello&) { on_call(link); }) {
  gate_.explain_refusals([this](const std::string& address) { stranger_ = address; });
  beat_.start(kBeat);
  review_.soon();
}

void Leader::on_command(const wire::Frame& frame) {
  if (frame.is<Outcome>()) return finish(frame.as<Outcome>());
  if (frame.is<Signalled>()) return on_signal(frame.as<Signalled>().signal);
  if (!frame.is<wire::Bootstrap>()) return;
  bootstrap_ = frame.as<wire::Bootstrap>().line;
  for (const Caller& caller : callers_) {
    if (caller.index != 0) send_start(caller);
  }
}

// Once the copies have gathered, the command acts on signals itself. It may have sent this one just
// before it heard of that, so the signal goes back to it.
void Leader::on_signal(int signal) {
  if (is_gathered_) return meeting_.tell_command(Signalled{signal});
  if (!ends_job(signal)) return;
  finish({128 + signal, "the copy with index 0 was interrupted by " + signal_name(signal)});
}

void Leader::on_command_gone() {
  finish({wire::kOwnFailureStatus, "the copy with index 0 was killed"});
}

void Leader::on_call(const std::shared_ptr<net::Link>& link) {
  if (callers_.size() >= seats_.size() + kMostWithoutSeat) return net::dismiss(meeting_.loop, link);
  Caller& caller = callers_.emplace_back(Caller{link, peer_address(link->fd())});
  link->outlast_cuts_of(terms_.dead_after);
  link->hand_over({[this, &caller](const wire::Frame& frame) { on_frame(caller, frame); },
                   [this, &caller](const std::string&) { drop(caller); }});
  link->send(Waiting{});
}

void Leader::on_frame(Caller& caller, const wire::Frame& frame) {
  if (frame.is<Arrival>() && !caller.arrival) return on_arrival(caller, frame.as<Arrival>());
  if (!frame.is<Signalled>() || caller.index == 0 || outcome_) return;
  auto signalled = frame.as<Signalled>();
  signalled.index = caller.index;
  meeting_.tell_command(signalled);
}

void Leader::on_arrival(Caller& caller, Arrival arrival) {
  if (outcome_) {
    // A new copy belongs to the next job at this port, and will call again.
    caller.arrival = std::move(arrival);
    if (std::ranges::count(seats_, caller.arrival->token, &Seat::token) > 0) send_outcome(caller);
    return drop(caller);
  }
  if (arrival.run_id != terms_.self.run_id) {
    return turn_away(caller, fmt::format("its --rdzv-id is '{}', but the job there has '{}'; give "
                                         "each job a port of its own",
                                         excerpt(arrival.run_id), excerpt(terms_.self.run_id)));
  }
  if (arrival.copies != seats_.size()) {
    return turn_away(caller, fmt::format("its -N asks for {}, but that of index 0 for {}",
                                         counted(arrival.copies, "host"), seats_.size()));
  }
  if (arrival.programs != terms_.self.programs) {
    return turn_away(
        caller, fmt::format("it has {}, but index 0 has {}", counted(arrival.programs, "program"),
                            terms_.self.programs));
  }
  if (arrival.token.empty() || arrival.index == 0 ||
      (arrival.index >= seats_.size() && arrival.index != kAnyIndex)) {
    return turn_away(caller, fmt::format("it cannot have index {}", arrival.index));
  }
  caller.arrival = std::move(arrival);
  find_seat(caller);
}

// The best seat is its own from before, then an empty one, then that of the most silent holder.
void Leader::find_seat(Caller& caller) {
  const Arrival& arrival = *caller.arrival;
  const auto claim_to = [&](const Seat& seat) -> std::uint32_t {
    if (seat.token == arrival.token) return UINT32_MAX;
    return seat.holder == nullptr ? UINT32_MAX - 1 : seat.holder->silent_beats;
  };
  const bool is_any = arrival.index == kAnyIndex;
  if (is_any && seats_.size() == 1) return turn_away(caller, "the job has only one host");
  const auto best = is_any
                        ? std::ranges::max_element(seats_.begin() + 1, seats_.end(), {}, claim_to)
                        : seats_.begin() + arrival.index;
  if (claim_to(*best) >= kBeatsToLoseSeat)
    return seat(caller, static_cast<std::uint32_t>(best - seats_.begin()));
  if (caller.beats < kBeatsToProveLife || claim_to(*best) > 1) return;
  turn_away(caller, is_any ? fmt::format("all {} copies are there already", seats_.size())
                           : fmt::format("the copy on {} has index {} already",
                                         printable(best->holder->arrival->name), arrival.index));
}

void Leader::seat(Caller& caller, std::uint32_t index) {
  Seat& seat = seats_[index];
  if (seat.holder != nullptr) drop(*seat.holder);
  const bool is_new = std::exchange(seat.token, caller.arrival->token) != caller.arrival->token;
  if (is_new && !caller.arrival->shipped.empty() && caller.arrival->shipped != terms_.self.shipped)
    caller.link->send(Remark{"this copy's --ship has no effect: only index 0 ships files"});
  seat.holder = &caller;
  caller.index = index;
  ++present_;
  last_arrival_ = monotonic_millis();
  if (!bootstrap_.empty()) return send_start(caller);
  told_missing_.clear();
  review();
}

void Leader::send_start(const Caller& caller) {
  Start start{bootstrap_, seats_[caller.index].host, terms_.has_restarts};
  if (caller.arrival->command != terms_.self.command) start.other_programs = terms_.programs;
  caller.link->send(start);
}

void Leader::turn_away(Caller& caller, const std::string& why) {
  remark(fmt::format("turned away a copy at {}: {}", caller.address, why));
  caller.link->send(Outcome{wire::kOwnFailureStatus,
                            fmt::format("{} turned this copy away: {}", meeting_.place(), why)});
  drop(caller);
}

void Leader::drop(Caller& caller) {
  if (caller.index != 0) {
    seats_[caller.index].holder = nullptr;
    --present_;
  }
  net::dismiss(meeting_.loop, std::move(caller.link));
  callers_.remove_if([&](const Caller& each) { return &each == &caller; });
  if (outcome_ && callers_.empty()) plan_to_leave();
}

void Leader::beat() {
  beat_.start(kBeat);
  std::vector<Caller*> silent, standing;
  for (Caller& caller : callers_) {
    caller.silent_beats = caller.link->beat(terms_.dead_after);
    ++caller.beats;
    // Once the job runs, it is for the tree to say when a host is lost.
    const bool is_awaited = caller.index != 0 && is_gathered_;
    if ((!is_awaited && caller.silent_beats * kBeat > std::max(terms_.dead_after, 4 * kBeat)) ||
        (!caller.arrival && caller.beats > kBeatsToArrive)) {
      silent.push_back(&caller);
    } else if (caller.arrival && caller.index == 0) {
      standing.push_back(&caller);
    }
  }
  for (Caller* caller : silent) drop(*caller);
  if (outcome_) return;
  for (Caller* caller : standing) find_seat(*caller);
  if (is_gathered_) return;
  if (const std::string now = describe_missing(); std::exchange(told_missing_, now) != now) {
    for (const Caller& caller : callers_) caller.link->send(Waiting{now});
  }
  if (monotonic_millis() < next_remark_) return;
  next_remark_ += kRemarkInterval;
  meeting_.tell_command(
      Remark{fmt::format("waiting at {} for {}", meeting_.place(), told_missing_)});
}

void Leader::review() {
  if (is_gathered_ || outcome_) return;
  const Millis now = monotonic_millis();
  const bool has_enough = present_ >= terms_.fewest;
  const Millis end = has_enough ? std::min(last_arrival_ + terms_.last_call, meeting_.deadline)
                                : meeting_.deadline;
  if (present_ < seats_.size() && now < end) return review_.start(end - now);
  has_enough ? gather() : give_up();
}

// Those who have not come go last, so that no host in the tree depends on one of them.
void Leader::gather() {
  is_gathered_ = true;
  Gathered gathered{{terms_.self}, std::min(present_, terms_.wanted)};
  gathered.hosts[0].index = 0;
  const RankSet absent = missing();
  for (const RankSet& indices : {RankSet::span(1, terms_.self.copies).minus(absent), absent}) {
    for (const std::uint32_t index : indices) {
      if (gathered.hosts.size() >= gathered.running && !terms_.has_restarts) break;
      Seat& seat = seats_[index];
      seat.host = static_cast<HostIndex>(gathered.hosts.size());
      gathered.hosts.push_back(seat.holder != nullptr ? *seat.holder->arrival : Arrival());
      gathered.hosts.back().index = index;
    }
  }
  if (!absent.empty()) {
    meeting_.tell_command(Remark{fmt::format(
        "starting on {}, without {}", counted(gathered.running, "host"), describe_missing())});
  }
  meeting_.tell_command(gathered);
}

void Leader::give_up() {
  const std::string advice =
      stranger_.empty()
          ? fmt::format(
                "start the same command on every host, and index 0 only on {}; {} allows more time",
                printable(terms_.host), terms_.wait_option)
          : fmt::format("a caller at {} had another secret", stranger_);
  finish({wire::kOwnFailureStatus,
          fmt::format("{} did not come to {} within {}\n{}", describe_missing(), meeting_.place(),
                      seconds_of(terms_.wait), advice)});
}

// Each follower hangs up when it has the outcome. Leaving sooner could lose it on the way.
void Leader::finish(const Outcome& outcome) {
  if (outcome_) return;
  outcome_ = outcome;
  for (const Caller& caller : callers_) {
    if (caller.arrival) send_outcome(caller);
  }
  finished_at_ = monotonic_millis();
  callers_.empty() ? plan_to_leave() : farewell_.start(kFarewellPatience);
}

void Leader::send_outcome(const Caller& caller) {
  caller.link->send(*outcome_);
  const auto seat = std::ranges::find(seats_, caller.arrival->token, &Seat::token);
  if (seat != seats_.end()) seat->has_outcome = true;
}

// A copy whose link is down just now would take a closed port for a failure of the job.
void Leader::plan_to_leave() {
  const bool is_owed = is_gathered_ && std::ranges::any_of(seats_, [](const Seat& seat) {
                         return !seat.token.empty() && !seat.has_outcome;
                       });
  const Millis rest = finished_at_ + kTimeToCallAgain - monotonic_millis();
  farewell_.start(is_owed ? std::max<Millis>(rest, 0) : 0);
}

void Leader::leave() {
  meeting_.conclude(*outcome_);
}

void Leader::remark(std::string text) {
  if (remarks_left_ == 0) return;
  --remarks_left_;
  meeting_.tell_command(Remark{std::move(text)});
}

RankSet Leader::missing() const {
  RankSet indices;
  for (std::uint32_t index = 1; index < seats_.size(); ++index) {
    if (seats_[index].holder == nullptr) indices.add(index);
  }
  return indices;
}

std::string Leader::describe_missing() const {
  const RankSet indices = missing();
  return (indices.size() == 1 ? "index " : "indices ") + indices.to_string();
}

}  // namespace convene::rendezvous
