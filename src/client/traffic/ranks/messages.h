// What the leader and its followers say to each other. Every follower gets every order, and answers
// each with a report that says so; in between, its reports are heartbeats.
#pragma once

#include "client/traffic/survey.h"
#include "client/traffic/tally.h"

namespace convene::traffic {

// A new order ends the work on the one before it.
enum class Task : std::uint8_t { open, allocate, probe, connect, load, halt, leave };

struct Order {
  Task task = Task::halt;
  RankSet members;
  Access access;      // open
  Workload workload;  // allocate (only its size), connect and load
  Round round;        // probe
  void fields(wire::Fields& f) {
    f("task", task)("members", members)("access", access)("workload", workload)("round", round);
  }
};

// Why operations to a target failed.
struct Problem {
  Follower target = 0;
  std::string error;
  void fields(wire::Fields& f) { f("target", target)("error", error); }
};

struct Report {
  std::uint32_t orders_done = 0;
  Millis next_within = 0;  // when another heartbeat is due
  std::string failure;     // why the follower cannot go on
  std::vector<std::string> rdma_devices;
  bool has_reading = false;
  Reading reading;
  std::vector<std::string> paths;
  std::vector<FlowTally> tallies;  // since the last report
  std::vector<Problem> problems;
  void fields(wire::Fields& f) {
    f("orders_done", orders_done)("next_within", next_within)("failure", failure);
    f("rdma_devices", rdma_devices)("has_reading", has_reading)("reading", reading);
    f("paths", paths)("tallies", tallies)("problems", problems);
  }
};

}  // namespace convene::traffic
