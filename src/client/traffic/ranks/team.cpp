#include "client/traffic/ranks/team.h"

#include <atomic>
#include <csignal>

#include "client/display/console.h"
#include "client/display/screen.h"
#include "client/traffic/options.h"
#include "common/base/error.h"
#include "common/base/listing.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene::traffic {
namespace {

constexpr Millis kListenFor = 20;
constexpr Millis kRollCallInterval = 100;
constexpr Millis kHaltPatience = 2000;

std::atomic<bool> interrupted = false;

void catch_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaction(number, &action, nullptr);
}

}  // namespace

Team::Team(Client& client, const Plan& plan)
    : client_(client), plan_(plan), live_(plan.display), orders_(client, client.rank()) {
  catch_interruptions();
  std::vector<std::string> hosts;
  for (Follower follower = 0; follower < leader_of(client); ++follower) {
    hosts.emplace_back(client.attribute(follower, "host"));
    members_.push_back({Mail(client, follower)});
  }
  for (std::string& name : name_followers(hosts)) {
    roster_.followers.push_back({std::move(name), hosts[roster_.followers.size()]});
  }
}

void Team::lead(std::uint64_t largest_size, const std::function<void()>& work) {
  try {
    assemble();
    perform({.task = Task::allocate, .workload = {.size = largest_size}}, [](auto&&...) {});
    work();
  } catch (const CutShort&) {
    roster_.complete = false;
  } catch (const Exception& error) {
    if (error.status() == CONVENE_ERR_JOB_ENDING) interrupted = true;
    if (!interrupted) say(error.what());
    roster_.complete = false;
  }
  live_.clear();
}

void Team::assemble() {
  const std::size_t quorum = plan_.quorum == 0 ? members_.size() : plan_.quorum;
  const Millis deadline = monotonic_millis() + plan_.join_timeout;
  give({.task = Task::open, .access = plan_.access});
  // Even when the quorum is out of reach the rest are awaited, so that one run names them all.
  while (!busy().empty() && monotonic_millis() < deadline) {
    live_.show(fmt::format("waiting for {} of {} followers", busy().size(), members_.size()));
    listen([&](Follower follower, const Report& report) {
      if (report.rdma_devices.empty()) return;
      roster_.followers[follower].rdma_devices = report.rdma_devices;
    });
    call_the_roll(false);
  }
  for (const Follower follower : busy()) {
    lose(follower, "did not join within " + seconds_of(plan_.join_timeout));
  }
  if (roster_.present().size() < quorum) throw CutShort{};
}

void Team::perform(Order order, const Listener& listener) {
  const std::size_t lost_before = roster_.lost().size();
  const auto all_here = [&] { return roster_.lost().size() == lost_before; };
  orders_.discard();
  give(std::move(order));
  while (all_here() && !busy().empty()) {
    listen(listener);
    call_the_roll(true);
  }
  if (all_here()) return;
  give({.task = Task::halt});
  const Millis deadline = monotonic_millis() + kHaltPatience;
  while (!busy().empty() && monotonic_millis() < deadline) {
    listen(listener);
    call_the_roll(true);
  }
  throw CutShort{};
}

void Team::give(Order order) {
  for (const Follower follower : roster_.present()) order.members.add(follower);
  orders_.send(wire::encode(order));
  ++orders_given_;
}

std::vector<Follower> Team::busy() const {
  std::vector<Follower> followers = roster_.present();
  std::erase_if(followers,
                [&](Follower one) { return members_[one].orders_done == orders_given_; });
  return followers;
}

// Sleeps on one follower that owes an answer, then takes what all of them have sent.
void Team::listen(const Listener& listener) {
  hear(busy().front(), kListenFor, listener);
  for (const Follower follower : roster_.present()) hear(follower, 0, listener);
  if (interrupted) throw CutShort{};
}

void Team::hear(Follower follower, Millis patience, const Listener& listener) {
  Member& member = members_[follower];
  for (; const std::optional<Bytes> message = member.reports.receive(patience); patience = 0) {
    const auto report = wire::decode<Report>(*message);
    member.orders_done = report.orders_done;
    member.next_within = report.next_within;
    member.silence = 0;
    if (!report.failure.empty()) lose(follower, "failed: " + report.failure);
    listener(follower, report);
  }
  member.reports.discard();
}

void Team::call_the_roll(bool mind_silence) {
  const Millis elapsed = monotonic_millis() - last_roll_call_;
  if (elapsed < kRollCallInterval) return;
  last_roll_call_ += elapsed;
  const std::vector<Rank> dead = client_.dead_ranks();
  if (interrupted) throw CutShort{};
  for (const Follower follower : dead) {
    const bool joined = members_[follower].orders_done > 0;
    lose(follower,
         joined ? "died, or its host was lost" : "did not start, or ended before it joined");
  }
  if (!mind_silence) return;
  for (const Follower follower : roster_.present()) {
    Member& member = members_[follower];
    // Time in which the leader itself did not run, as after Ctrl-Z, is not held against anyone.
    member.silence += std::min(elapsed, 5 * kRollCallInterval);
    if (member.silence <= member.next_within + plan_.dead_after) continue;
    lose(follower, "sent no heartbeat for " + seconds_of(plan_.dead_after));
  }
}

void Team::lose(Follower follower, std::string reason) {
  if (!roster_.is_lost(follower)) roster_.followers[follower].loss = std::move(reason);
}

int Team::conclude(std::string_view report, bool ok) {
  print(report);
  std::map<std::string, std::vector<std::string>> lost_by_reason;
  for (const Follower follower : roster_.lost()) {
    const Roster::Entry& entry = roster_.followers[follower];
    lost_by_reason[entry.loss].push_back(fmt::format("rank {} on {}", follower, entry.host));
  }
  for (const auto& [reason, ranks] : lost_by_reason) {
    say(printable(
        fmt::format("follower{} {} {}", ranks.size() > 1 ? "s" : "", name_some(ranks), reason)));
  }
  if (interrupted) return kFaultStatus;
  give({.task = Task::leave});
  return ok && roster_.complete && lost_by_reason.empty() ? 0 : kFaultStatus;
}

}  // namespace convene::traffic
