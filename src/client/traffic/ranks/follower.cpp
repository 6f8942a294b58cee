// A follower's first thread takes orders and sends heartbeats, while a second does the work.
#include <thread>

#include "client/traffic/ranks/mail.h"
#include "client/traffic/ranks/messages.h"
#include "client/traffic/ranks/probe.h"
#include "client/traffic/ranks/roles.h"
#include "common/base/error.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene::traffic {
namespace {

// The leader keeps every heartbeat that it reads, so they thin out in large jobs and long steps.
Millis heartbeat_interval(std::uint32_t ranks, Millis step_age) {
  constexpr Millis kShortest = 250, kPerRank = 20, kLongestForSize = 4000;
  return std::max({kShortest, std::min(kPerRank * ranks, kLongestForSize), step_age / 500});
}

std::vector<Follower> members_of(const Order& order) {
  std::vector<Follower> members;
  for (const Follower member : order.members) members.push_back(member);
  return members;
}

class Worker {
 public:
  explicit Worker(Client& client)
      : client_(client), orders_(client, leader_of(client)), reports_(client, client.rank()) {}
  ~Worker() { halt(); }

  void run() {
    for (Millis began = monotonic_millis();;) {
      const std::optional<Bytes> message = orders_.receive(interval_);
      if (!message) {
        interval_ = heartbeat_interval(client_.size(), monotonic_millis() - began);
        beat();
        continue;
      }
      halt();
      Order order = wire::decode<Order>(*message);
      if (order.task == Task::leave || !order.members.contains(client_.rank())) return;
      began = monotonic_millis();
      loading_ = order.task == Task::load;
      work_ = std::thread([this, given = std::move(order)] { obey(given); });
    }
  }

 private:
  void halt() {
    halted_ = true;
    if (work_.joinable()) work_.join();
    halted_ = false;
  }

  void beat() {
    if (std::ranges::count(client_.dead_ranks(), leader_of(client_)) > 0) {
      fail("the leader has gone");
    }
    send({}, false);
  }

  void send(Report report, bool finishes_order) {
    const std::lock_guard lock(sending_);
    if (loading_) add_news(report);
    if (finishes_order) {
      loading_ = false;
      ++orders_done_;
    }
    report.orders_done = orders_done_;
    report.next_within = interval_;
    reports_.send(wire::encode(report));
  }

  void add_news(Report& report) {
    Station::News news = station_->take_news();
    report.tallies = std::move(news.tallies);
    for (const auto& [target, error] : news.errors) report.problems.push_back({target, error});
  }

  void obey(const Order& order) {
    Report report;
    try {
      carry_out(order, report);
    } catch (const std::exception& error) {
      report.failure = error.what();
    }
    try {
      send(std::move(report), true);
    } catch (const Exception&) {
      // The daemon has gone or the job is ending, as the other thread is about to find.
      return;
    }
  }

  void carry_out(const Order& order, Report& report) {
    const Follower self = client_.rank();
    if (order.task == Task::open) {
      station_.emplace(client_, order.access);
      report.rdma_devices = list_directory("/sys/class/infiniband");
    } else if (order.task == Task::allocate) {
      station_->allocate(order.workload.size);
    } else if (order.task == Task::probe) {
      const auto mine = std::ranges::find(order.round, self, &Pair::from);
      report.has_reading = mine != order.round.end();
      if (report.has_reading) report.reading = probe(*station_, mine->to, halted_);
    } else if (order.task != Task::halt) {
      const std::vector<Flow> flows = flows_from(self, members_of(order), order.workload);
      if (order.task == Task::connect) return connect(flows, report);
      station_->drive(flows, order.workload, halted_);
    }
  }

  void connect(const std::vector<Flow>& flows, Report& report) {
    for (const Flow& flow : flows) {
      for (const Follower target : flow.targets) {
        if (halted_) return;
        try {
          const std::string path = station_->connect(target).path();
          if (std::ranges::count(report.paths, path) == 0) report.paths.push_back(path);
        } catch (const Exception& error) {
          report.problems.push_back({target, error.what()});
        }
      }
    }
  }

  Client& client_;
  Mail orders_;
  std::optional<Station> station_;
  std::atomic<Millis> interval_ = heartbeat_interval(client_.size(), 0);
  std::atomic<bool> halted_ = false;
  std::thread work_;

  std::mutex sending_;
  Mail reports_;
  std::uint32_t orders_done_ = 0;
  std::atomic<bool> loading_ = false;  // a probe keeps its tallies to itself
};

}  // namespace

void follow(Client& client) {
  Worker(client).run();
}

}  // namespace convene::traffic
