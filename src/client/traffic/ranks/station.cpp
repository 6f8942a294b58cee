#include "client/traffic/ranks/station.h"

#include <sys/prctl.h>

#include <cstring>
#include <numeric>
#include <thread>
#include <utility>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

const std::string kRegion = "traffic";
enum Function : std::uint32_t { kEcho, kSink, kVerify };

constexpr Nanos kHaltCheck = 50 * kNanosPerMilli;
constexpr std::chrono::milliseconds kLandingTime(200);
// The library gives up on a silent peer. This many time limits end a wait for one that only talks.
constexpr Nanos kTimeoutsInAStall = 4;

FabricOptions options_for(const Access& access) {
  FabricOptions options;
  options.devices = access.devices.empty() ? nullptr : access.devices.c_str();
  options.transports = access.transports.empty() ? nullptr : access.transports.c_str();
  options.silence_ms = static_cast<std::uint32_t>(std::min<Millis>(access.pair_timeout, INT32_MAX));
  options.queue_depth = 1 << 20;  // the flows' depths are the bound
  options.spin_us = access.poll ? INT32_MAX : 0;
  return options;
}

// The same on every follower, and never twice the same within it.
std::string make_payload(std::uint64_t size) {
  std::string payload((size + 7) / 8 * 8, '\0');
  for (std::uint64_t at = 0; at < payload.size(); at += 8) {
    const std::uint64_t word = (at + 1) * 0x9e3779b97f4a7c15;
    std::memcpy(&payload[at], &word, sizeof word);
  }
  return payload;
}

}  // namespace

Station::Station(Client& client, const Access& access)
    : self_(client.rank()), access_(access), fabric_(client, options_for(access)) {}

void Station::allocate(std::uint64_t largest_size) try {
  payload_ = make_payload(largest_size);
  region_ = fabric_.allocate(kRegion, payload_.size());
  serve();
} catch (const std::bad_alloc&) {
  fail("there is no memory for operations of {} bytes", largest_size);
}

void Station::serve() {
  // Nobody reads a message, so all of them can land in the same memory.
  const HandlerOptions into_region{
      .run_inline = true, .allocate = [this](std::size_t size) { return Buffer(region_, size); }};
  const auto echo = [](Call& call) { call.reply(call.request()); };
  const auto sink = [](Call&) {};
  const auto verify = [this](Call& call) {
    const std::uint64_t wrong =
        payload_ == std::string_view(region_, payload_.size())
            ? 0
            : std::inner_product(payload_.begin(), payload_.end(), region_, std::uint64_t{0},
                                 std::plus(), std::not_equal_to());
    std::memset(region_, 0, payload_.size());
    call.reply(std::to_string(wrong));
  };
  fabric_.handle(kEcho, echo, into_region);
  fabric_.handle(kSink, sink, into_region);
  fabric_.handle(kVerify, verify, {.run_inline = true});
}

Reading Station::connect(Follower peer) {
  fabric_.region_size(peer, kRegion);
  const convene_path_t path = fabric_.path(peer);
  return {.transport = path.transport, .device = path.device};
}

std::uint64_t Station::count_wrong_bytes(Follower peer) {
  return parse_number<std::uint64_t>(fabric_.call(peer, kVerify)).value_or(payload_.size());
}

Nanos Station::clock() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - began_).count();
}

// A closed loop runs by itself, in the fabric's thread: each completion starts the next operation.
// This thread starts it off, keeps an open loop's schedule, and watches for a halt or a stall.
void Station::drive(const std::vector<Flow>& flows, const Workload& workload,
                    const std::atomic<bool>& halted) {
  prctl(PR_SET_TIMERSLACK, 1);
  const Nanos stall = kTimeoutsInAStall * access_.pair_timeout * kNanosPerMilli;
  Lock lock(mutex_);
  load_.emplace(self_, flows, workload);
  size_ = workload.size;
  began_ = std::chrono::steady_clock::now();
  last_activity_ = 0;
  canceled_ = false;
  Nanos last_look = 0;
  for (pump(lock); pumping_ || !load_->finished(); pump(lock)) {
    const Nanos now = clock();
    const bool was_suspended = now - std::exchange(last_look, now) > stall / 2;
    if (was_suspended || load_->in_flight() == 0) last_activity_ = now;
    if (!canceled_ && (halted || now - last_activity_ > stall)) {
      cancel(lock, flows);
    } else {
      pause(lock);
    }
  }
}

void Station::pause(Lock& lock) {
  wake_at_ = std::min(pumping_ ? kNever : load_->next_due(), clock() + kHaltCheck);
  if (access_.poll && load_->next_due() != kNever) {
    lock.unlock();
    while (clock() < wake_at_) std::this_thread::yield();
    lock.lock();
  } else {
    changed_.wait_until(lock, began_ + std::chrono::nanoseconds(wake_at_));
  }
}

// What is in flight gets a moment to land before its endpoint is taken away.
void Station::cancel(Lock& lock, const std::vector<Flow>& flows) {
  load_->stop(clock());
  canceled_ = true;
  const auto landed = [this] { return load_->finished(); };
  if (changed_.wait_for(lock, kLandingTime, landed)) return;
  lock.unlock();
  for (const Flow& flow : flows) {
    for (const Follower target : flow.targets) fabric_.remove(target);
  }
  lock.lock();
}

// One thread pumps at a time, so an operation that finishes at once does not recurse.
void Station::pump(Lock& lock) {
  if (std::exchange(pumping_, true)) return;
  while (const auto operation = load_->next(clock())) {
    lock.unlock();
    try {
      start(*operation).then([this, started = *operation](int status, std::string_view) {
        on_finished(started, status, status == CONVENE_OK ? "" : convene_fabric_last_error());
      });
    } catch (const Exception& refusal) {
      on_finished(*operation, refusal.status(), refusal.what());
    }
    lock.lock();
  }
  pumping_ = false;
  if (load_->finished() || load_->next_due() < wake_at_) changed_.notify_one();
}

Completion Station::start(const Load::Operation& operation) {
  const Follower peer = operation.target;
  const Pieces data(payload_.data(), size_);
  switch (operation.op) {
    case Op::put:
      return fabric_.put(peer, kRegion, 0, data);
    case Op::get:
      return fabric_.get(peer, kRegion, 0, data);
    case Op::send:
      return fabric_.send(peer, kSink, data);
    case Op::rpc:
      return fabric_.call_async(peer, kEcho, data);
    case Op::fetch_add:
      return fabric_.fetch_add(peer, kRegion, 0, 1);
    case Op::compare_swap:
      break;
  }
  return fabric_.compare_swap(peer, kRegion, 0, 0, 0, nullptr);
}

void Station::on_finished(const Load::Operation& operation, int status, std::string_view error) {
  Lock lock(mutex_);
  last_activity_ = clock();
  if (status == CONVENE_OK) {
    load_->complete(operation, last_activity_);
  } else if (canceled_) {
    load_->abandon(operation);
    errors_.try_emplace(operation.target, "operations did not finish");
  } else {
    load_->record_failure(operation);
    errors_.try_emplace(operation.target, error);
  }
  pump(lock);
}

Station::News Station::take_news() {
  const Lock lock(mutex_);
  if (!load_) return {};
  return {load_->take_tallies(), std::exchange(errors_, {})};
}

}  // namespace convene::traffic
