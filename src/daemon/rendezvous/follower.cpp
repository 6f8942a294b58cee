#include "daemon/rendezvous/follower.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "common/base/error.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "common/os/network.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/job.h"

namespace convene::rendezvous {
namespace {

// Short, so that a name which has moved is soon looked up again.
constexpr Millis kConnectPatience = 3000;
constexpr Millis kAnswerPatience = 15000;
// A daemon also ends with the job, and then the outcome follows in a moment.
constexpr Millis kPauseAfterDaemon = 1000;
// The tree refuses a host for a few seconds after it has lost it.
constexpr int kFailedStartsToReport = 20;
constexpr Millis kTimeToCleanUp = 10000;
constexpr std::size_t kMostUnsentSignals = 16;

// The address that has led to the leader is the best guess for its daemon too. Loopback is not,
// since the other hosts' ranks would be told to use it.
void prefer_address(const std::string& address, std::vector<std::string>& addresses) {
  if (address.starts_with("127.") || address == "::1") return;
  std::stable_partition(addresses.begin(), addresses.end(),
                        [&](const std::string& each) { return each == address; });
}

// The name of the first program's script or module, or else of that program itself.
std::string script_of(const std::vector<wire::Program>& programs) {
  if (programs.empty() || programs.front().argv.empty()) return {};
  const std::vector<std::string>& words = programs.front().argv;
  const std::string_view name = base_name(words.front());
  if (name.starts_with("python") || name == "sh" || name == "bash") {
    for (std::size_t i = 1; i < words.size() && words[i] != "-c"; ++i) {
      if (!words[i].starts_with('-')) return std::string(base_name(words[i]));
    }
  }
  return std::string(name);
}

}  // namespace

Follower::Follower(const Meeting& meeting, TryToLead try_to_lead)
    : meeting_(meeting),
      terms_(meeting.terms),
      try_to_lead_(std::move(try_to_lead)),
      next_remark_(monotonic_millis() + kFirstRemark),
      daemon_(meeting.loop, [this](const std::string& complaint) { on_daemon_exit(complaint); }),
      next_call_(meeting.loop, [this] { look_up(); }),
      next_daemon_(meeting.loop, [this] { try_daemon_again(); }),
      beat_(meeting.loop, [this] { beat(); }),
      farewell_(meeting.loop, [this] { meeting_.conclude(*outcome_); }) {
  next_call_.soon();
  beat_.start(kBeat);
}

void Follower::look_up() {
  lookup_ = std::make_shared<Lookup>(meeting_.loop, terms_.host, [this](const auto& found) {
    meeting_.loop.discard(std::move(lookup_));
    call(found);
  });
}

void Follower::call(const Lookup::Result& found) {
  if (found.addresses.empty())
    return call_again(fmt::format("its name does not resolve ({})", found.problem));
  if (!start_ && try_to_lead_(found.addresses)) return beat_.cancel();
  const net::Dialer::Call call{
      {terms_.port, found.addresses}, {}, kConnectPatience, kAnswerPatience};
  dialer_ = std::make_shared<net::Dialer>(meeting_.loop, meeting_.key, call, [this](auto answer) {
    meeting_.loop.discard(std::move(dialer_));
    on_answer(answer);
  });
}

void Follower::on_answer(const net::Dialer::Outcome& answer) {
  is_leader_gone_ = !answer.link && (answer.nothing_listens || answer.has_other_secret);
  // That may be the last job at this port, which is still ending. And anyone can give that answer.
  if (!answer.link && answer.has_other_secret) {
    if (!start_ && !std::exchange(has_met_other_secret_, true)) {
      meeting_.tell_command(Remark{
          fmt::format("the copy at {} has another secret; waiting for it to make way\n"
                      "give every copy the same --secret-file, and each job a port of its own",
                      meeting_.place())});
    }
    return call_again("the copy there has another secret");
  }
  if (!answer.link) return call_again("tried " + answer.attempts);
  link_ = answer.link;
  leader_address_ = peer_address(link_->fd());
  link_->outlast_cuts_of(terms_.dead_after);
  link_->hand_over({[this](const wire::Frame& frame) { on_frame(frame); },
                    [this](const std::string& why) { on_link_lost(why); }});
  link_->send(terms_.self);
  for (const Signalled& signalled : std::exchange(unsent_signals_, {})) link_->send(signalled);
}

void Follower::call_again(std::string problem) {
  problem_ = std::move(problem);
  pause_ = std::min(pause_ + pause_ / 4 + 20, kLongestPause);
  next_call_.start(pause_);
}

void Follower::on_frame(const wire::Frame& frame) {
  if (frame.is<Waiting>()) missing_ = frame.as<Waiting>().missing;
  if (frame.is<Remark>()) meeting_.tell_command(frame.as<Remark>());
  if (frame.is<Start>()) on_start(frame.as<Start>());
  if (frame.is<Outcome>()) {
    // A copy that called again and got no Start has no seat, so nothing else will end its daemon.
    const auto outcome = frame.as<Outcome>();
    lost_at_ != 0 ? abandon(outcome) : finish(outcome);
  }
}

void Follower::on_start(Start start) {
  lost_at_ = 0;
  if (start_ && start_->bootstrap == start.bootstrap) return;
  start_ = std::move(start);
  has_started_daemon_ = false;
  // Arguments often differ from host to host, but another script suggests another job.
  const std::string own = script_of(terms_.programs);
  if (const std::string other = script_of(start_->other_programs); !other.empty() && other != own) {
    meeting_.tell_command(
        Remark{fmt::format("this copy runs {}, in one job with index 0, which runs {}\n"
                           "copies that are to be different jobs need different ports",
                           printable(own), printable(other))});
  }
  if (start_->host != kRootHost) return start_daemon();
  meeting_.tell_command(
      Remark{"the job has started without this copy, which waits for its end\n"
             "with --max-restarts it would be a spare"});
}

void Follower::on_link_lost(const std::string& why) {
  net::dismiss(meeting_.loop, std::move(link_));
  if (start_ && lost_at_ == 0) lost_at_ = monotonic_millis();
  pause_ = 0;
  call_again(why);
}

void Follower::start_daemon() {
  if (daemon_.is_running() || outcome_ || start_->host == kRootHost) return;
  if (!link_) return next_daemon_.start(kPauseAfterDaemon);
  net::Bootstrap bootstrap = net::read_bootstrap(memory_file_of(start_->bootstrap).get());
  bootstrap.host = start_->host;
  if (!start_->other_programs.empty())
    bootstrap.command = {start_->other_programs, terms_.programs};
  prefer_address(leader_address_, bootstrap.addresses);
  daemon_.start(bootstrap);
  has_started_daemon_ = true;
}

void Follower::on_daemon_exit(const std::string& complaint) {
  if (outcome_) return meeting_.conclude(*outcome_);
  failed_starts_ = complaint.empty() ? 0 : failed_starts_ + 1;
  complaint_ = complaint;
  next_daemon_.start(kPauseAfterDaemon);
}

void Follower::try_daemon_again() {
  const std::string complaint = std::exchange(complaint_, {});
  if (!complaint.empty() && failed_starts_ == (start_->has_restarts ? kFailedStartsToReport : 1))
    meeting_.tell_command(Remark{"this host cannot join the job\n" + complaint});
  if (start_->has_restarts || !has_started_daemon_) start_daemon();
}

void Follower::on_command(const wire::Frame& frame) {
  if (frame.is<Signalled>()) on_signal(frame.as<Signalled>());
}

// A scheduler sends SIGTERM to take one host away. If the job can go on without this one, it does.
void Follower::on_signal(Signalled signalled) {
  const int signal = signalled.signal;
  const bool takes_host = signal == SIGTERM || signal == SIGHUP;
  const bool ends = ends_job(signal);
  const bool is_in_job = start_ && start_->host != kRootHost;
  const Outcome interrupted{128 + signal, "interrupted by " + signal_name(signal)};
  if (outcome_) {
    if (signalled.insists) meeting_.conclude(*outcome_);
  } else if (ends && (!is_in_job || !link_ || (takes_host && start_->has_restarts))) {
    abandon(interrupted);
  } else if (link_ && is_in_job) {
    link_->send(signalled);
  } else if (is_in_job && unsent_signals_.size() < kMostUnsentSignals) {
    unsent_signals_.push_back(signalled);
  }
}

void Follower::on_command_gone() {
  if (!outcome_) abandon({wire::kOwnFailureStatus});
}

void Follower::beat() {
  beat_.start(kBeat);
  // While the daemon runs, it is for the tree to say when the leader is lost.
  const Millis limit = std::max(terms_.dead_after, 4 * kBeat);
  if (link_ && link_->beat(limit) * kBeat > limit && !daemon_.is_running())
    on_link_lost("nothing has come from it for " + seconds_of(limit));
  start_ ? check_leader() : check_start();
}

void Follower::check_start() {
  const Millis now = monotonic_millis();
  const std::string awaited = link_ && !missing_.empty() ? missing_
                              : link_                    ? "the other copies"
                                                         : "index 0";
  const std::string problem = link_ ? "" : ": " + problem_;
  if (now >= meeting_.deadline) {
    finish({wire::kOwnFailureStatus,
            fmt::format("gave up waiting for {} at {} after {}{}\n"
                        "start the same command on every host; {} allows more time",
                        awaited, meeting_.place(), seconds_of(terms_.wait), problem,
                        terms_.wait_option)});
  } else if (now >= next_remark_) {
    next_remark_ += kRemarkInterval;
    meeting_.tell_command(
        Remark{fmt::format("waiting at {} for {}{}", meeting_.place(), awaited, problem)});
  }
}

// If this host was cut off, it calls the leader for as long as a restart would wait for it.
void Follower::check_leader() {
  if (link_ || daemon_.is_running()) return;
  const Millis patience = start_->has_restarts ? terms_.host_wait : kConnectPatience;
  if (!is_leader_gone_ && monotonic_millis() - lost_at_ < patience) return;
  finish({wire::kOwnFailureStatus,
          fmt::format("lost the copy with index 0 at {}: {}", meeting_.place(), problem_)});
}

void Follower::hang_up() {
  next_call_.cancel();
  next_daemon_.cancel();
  beat_.cancel();
  lookup_.reset();
  dialer_.reset();
  net::dismiss(meeting_.loop, std::move(link_));
}

void Follower::finish(const Outcome& outcome) {
  outcome_ = outcome;
  hang_up();
  farewell_.start(daemon_.is_running() ? terms_.grace + kTimeToCleanUp : 0);
}

void Follower::abandon(const Outcome& outcome) {
  daemon_.stop();
  finish(outcome);
}

}  // namespace convene::rendezvous
