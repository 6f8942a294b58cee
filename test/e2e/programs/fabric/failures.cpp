// Rank 0 watches its operations fail as rank 1 is lost, and goes on working with rank 2.
#include <csignal>

#include "check.h"

convene::Client job;
const std::string data = pattern(1, 1 << 20);

struct Scene {
  explicit Scene(const FabricOptions& options = {}) : fabric(job, options) {
    fabric.expose("r", memory);
    fabric.handle(1, echo);
    fabric.handle(2, [this](Call&) { AWAIT(released); });
    fabric.handle(3, [](Call& call) { call.reply(std::to_string(getpid())); });
    fabric.handle(4, [this](Call&) { released = true; }, {.run_inline = true});
    job.fence();
  }

  void check_healthy(uint32_t rank) {
    fabric.put(rank, "r", 0, data).wait();
    fabric.get(rank, "r", 0, back).wait();
    CHECK(back == data && fabric.call(rank, 1, data) == data);
  }
  // One operation of each kind that cannot finish without the peer.
  std::vector<Completion> start_everything(uint32_t rank) {
    std::vector<Completion> all;
    all.push_back(fabric.call_async(rank, 2));
    all.push_back(fabric.call_async(rank, 1, data));
    all.push_back(fabric.put(rank, "r", 0, "tiny"));
    all.push_back(fabric.fetch_add(rank, "r", 0, 1));
    if (fabric_is_tcp) all.push_back(fabric.put(rank, "r", 0, data));
    if (fabric_is_tcp) all.push_back(fabric.get(rank, "r", 0, lost));
    return all;
  }

  bool fabric_is_tcp = job.attribute(0, "host") != job.attribute(1, "host");
  std::string memory = data, back = data, lost = data;
  std::atomic<bool> released = false;
  Fabric fabric;
};

void stop(pid_t pid) {
  kill(pid, SIGSTOP);
  const std::string all_stopped = "! grep -qv ') T ' /proc/" + std::to_string(pid) + "/task/*/stat";
  AWAIT(system(all_stopped.c_str()) == 0);
}

CASE(killed) {
  Scene scene;
  if (job.rank() != 0) {
    AWAIT(scene.released);
    return;
  }
  scene.check_healthy(1);
  const pid_t pid = std::stoi(scene.fabric.call(1, 3));
  stop(pid);
  const auto doomed = scene.start_everything(1);
  scene.check_healthy(2);
  kill(pid, SIGKILL);
  for (const Completion& op : doomed) {
    CHECK(op.status() == CONVENE_ERR_PEER_LOST || op.status() == CONVENE_ERR_RANK_GONE ||
          (op.status() == CONVENE_OK && &op == &doomed[2]));  // a put may need no help on one host
  }
  CHECK(doomed[0].status() < 0 && std::strstr(convene_fabric_last_error(), "rank 1 on "));
  AWAIT(scene.fabric.ping(1).status() == CONVENE_ERR_RANK_GONE);
  scene.check_healthy(2);
  scene.fabric.call(2, 4);
}

// Rank 1's host is unplugged, so that nothing tells rank 0 but the silence.
CASE(pulled_cable) {
  FabricOptions options;
  options.silence_ms = 3000;
  Scene scene(options);
  if (job.rank() == 0) {
    scene.check_healthy(1);
    const Completion slow_but_alive = scene.fabric.call_async(2, 2);
    CHECK(system("testnet-link node1 down") == 0);
    CHECK_FAILS(scene.fabric.call(1, 1, "x", 50ms), CONVENE_ERR_TIMEOUT, "rank 1 on node1");
    const auto doomed = scene.start_everything(1);
    scene.check_healthy(2);
    for (const Completion& op : doomed) CHECK_FAILS(op.wait(), CONVENE_ERR_PEER_LOST, "rank 1");
    CHECK_FAILS(scene.fabric.ping(1, 200ms).wait(), CONVENE_ERR_TIMEOUT, "no connection");
    scene.check_healthy(2);
    scene.fabric.call(2, 4);
    slow_but_alive.wait();

    CHECK(system("testnet-link node1 up") == 0);
    AWAIT(scene.fabric.ping(1).status() == CONVENE_OK);
    scene.check_healthy(1);
    scene.fabric.call(1, 4);
  }
  job.fence();
}

// UCX still holds the request of a call that the peer does not read.
CASE(overdue_call) {
  Scene scene;
  if (job.rank() == 0) {
    const pid_t pid = std::stoi(scene.fabric.call(1, 3));
    stop(pid);
    CHECK_FAILS(scene.fabric.call(1, 1, pattern(0, 32 << 20), 10ms), CONVENE_ERR_TIMEOUT, "rank 1");
    kill(pid, SIGCONT);
    AWAIT(scene.fabric.ping(1).status() == CONVENE_OK);
    scene.check_healthy(1);
  }
  job.fence();
}

CASE(absent) {
  FabricOptions options;
  options.name = "absent";
  options.setup_ms = 300;
  if (job.rank() == 1) return job.fence();
  Fabric fabric(job, options);
  if (job.rank() == 0) {
    CHECK_FAILS(fabric.ping(1).wait(), CONVENE_ERR_TIMEOUT, "has not opened fabric 'absent'");
    AWAIT(fabric.ping(2).status() == CONVENE_OK);
    CHECK_FAILS(fabric.put(2, "typo", 0, "x").wait(), CONVENE_ERR_NOT_FOUND, "no region 'typo'");
  }
  job.fence();
}

// The last case of a job: rank 1 ends without a fabric, and rank 2 closes its own.
CASE(departed) {
  if (job.rank() == 1) return;
  Fabric fabric(job);
  fabric.handle(1, [&](Call&) { fabric.shutdown(0ms); });
  job.fence({0, 2}, 0);
  if (job.rank() == 2) return void(fabric.wait());
  CHECK_FAILS(fabric.ping(1).wait(), CONVENE_ERR_RANK_GONE, "ended without opening");
  fabric.call(2, 1);
  AWAIT(fabric.ping(2).status() != CONVENE_OK);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv, job.rank() == 0);
}
