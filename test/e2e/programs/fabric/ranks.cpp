// Remote memory and calls between the ranks of a job. Every rank works on the next one.
#include <dirent.h>

#include <array>
#include <numeric>

#include "check.h"

convene::Client job;
const uint32_t me = job.rank();
const uint32_t next = (me + 1) % job.size();
const uint32_t previous = (me + job.size() - 1) % job.size();

// Drives the fabric meanwhile, which one without threads needs.
void fence(Fabric& fabric) {
  for (auto request = job.fence_nb(); !request.test();) {
    if (fabric.progress() == 0) usleep(200);
  }
}

// The target looks at its memory in a handler, the moment that the writer's put has finished.
void check_every_byte(Fabric& fabric, const std::string& region, char* memory, size_t room) {
  const auto function = static_cast<uint32_t>(region.size());
  const auto inspect = [=](Call& call) {
    const size_t size = std::stoul(std::string(call.request().view()));
    CHECK(call.rank() == previous);
    CHECK(std::string_view(memory + 3, size) == pattern(previous + size, size));
    CHECK(memory[2] == 0 && memory[3 + size] == 0);
  };
  fabric.handle(function, inspect, {.run_inline = true});
  fence(fabric);
  CHECK(fabric.region_size(next, region) == room);
  for (const size_t size : sizes()) {
    const std::string data = pattern(me + size, size);
    fabric
        .put(next, region, 3,
             {Buffer(data.data(), size / 3), std::string_view(data).substr(size / 3)})
        .wait();
    fabric.call(next, function, std::to_string(size));
    std::string back(size + 2, '#');
    fabric.get(next, region, 3, {&back[1], size}).wait();
    CHECK(back == "#" + data + "#");
  }
  fence(fabric);
}

void check_both_kinds_of_memory(const FabricOptions& options) {
  std::string own(sizes().back() + 4, '\0');
  Fabric fabric(job, options);
  const convene_path_t path = fabric.path(next);
  const std::string found = std::string(path.transport) + "/" + path.device;
  if (!std::strstr(getenv("EXPECTED_PATH"), found.c_str())) die(__LINE__, found);
  fabric.expose("own", own);
  check_every_byte(fabric, "own", own.data(), own.size());
  check_every_byte(fabric, "allocated", fabric.allocate("allocated", own.size()), own.size());
}

CASE(bytes) {
  check_both_kinds_of_memory({});
}

CASE(caller_drives) {
  FabricOptions options;
  options.flags = CONVENE_FABRIC_MANUAL;
  options.on_worker = [](uint32_t, void*) { die(__LINE__, "a thread was started"); };
  check_both_kinds_of_memory(options);
}

CASE(sealed) {
  FabricOptions options;
  options.secret = "sixteen bytes...";
  options.secret_size = 16;
  Fabric fabric(job, options);
  const size_t room = sizes().back() + 4;
  check_every_byte(fabric, "r", fabric.allocate("r", room), room);
}

CASE(scatter) {
  Fabric fabric(job);
  fabric.allocate("r", 200'000);
  for (const size_t big : {10, 90'000}) {
    const std::string a = pattern(1, 5), b = pattern(2, big), c = pattern(3, big + 1);
    fabric.put(next, "r", 11, {a, Buffer(), b, c}).wait();
    std::string front(big, '\0'), back(big + 6, '\0');
    fabric.get(next, "r", 11, {front, back}).wait();
    CHECK(front + back == a + b + c);
  }
  // A literal is its text, but an array that can be written is all of its bytes.
  char array[6] = "";
  fabric.put(next, "r", 0, {"abc", "def"}).wait();
  fabric.get(next, "r", 0, array).wait();
  CHECK(std::string_view(array, 6) == "abcdef" && Buffer(array).size == 6);
  job.fence();
}

CASE(atomics) {
  constexpr uint64_t kEach = 200;
  Fabric fabric(job);
  fabric.allocate<uint64_t>("words", 4);
  std::vector<uint64_t> tickets(kEach);
  std::vector<Completion> adds;
  for (uint64_t& ticket : tickets) adds.push_back(fabric.fetch_add(0, "words", 0, 1, &ticket));
  for (const Completion& add : adds) add.wait();
  fabric.fetch_add(0, "words", 8, std::accumulate(tickets.begin(), tickets.end(), 0UL)).wait();
  uint64_t holder = 0;
  fabric.compare_swap(0, "words", 16, 0, me + 1, &holder).wait();
  fabric.fetch_add(0, "words", 24, holder == 0).wait();
  job.fence();

  uint64_t words[4];
  fabric.get(0, "words", 0, words).wait();
  const uint64_t all = kEach * job.size();
  CHECK(words[0] == all && words[1] == all * (all - 1) / 2);
  CHECK(words[2] == (holder == 0 ? me + 1 : holder) && words[3] == 1);
  CHECK_FAILS(fabric.fetch_add(0, "words", 4, 1).wait(), CONVENE_ERR_INVALID, "not aligned");
  job.fence();
}

CASE(bounds) {
  std::string memory(1 << 17, 'x');
  Fabric fabric(job);
  fabric.expose("r", {memory.data(), 64});
  const std::string word = "12345678";
  fabric.put(next, "r", 56, word).wait();
  const uint64_t sent = fabric.counters().bytes_sent;
  std::string into(word.size(), 0);
  for (const uint64_t offset : {57UL, 64UL, 1UL << 16, UINT64_MAX - 3}) {
    CHECK_FAILS(fabric.put(next, "r", offset, word).wait(), CONVENE_ERR_BOUNDS, "'r' of 64 bytes");
    CHECK_FAILS(fabric.get(next, "r", offset, into).wait(), CONVENE_ERR_BOUNDS, "outside");
    CHECK_FAILS(fabric.fetch_add(next, "r", offset, 1).wait(), CONVENE_ERR_BOUNDS, "outside");
  }
  CHECK_FAILS(fabric.put(next, "r", 50, {word, word}).wait(), CONVENE_ERR_BOUNDS, "16 bytes");
  CHECK_FAILS(fabric.put(job.size(), "r", 0, word).wait(), CONVENE_ERR_INVALID, "neither");
  CHECK_FAILS(fabric.allocate("r", 8), CONVENE_ERR_EXISTS, "already");
  CHECK(fabric.counters().bytes_sent == sent && fabric.counters().errors == 13);
  job.fence();
  fabric.withdraw("r");
  CHECK(memory == std::string(56, 'x') + word + std::string(memory.size() - 64, 'x'));
  job.fence();
}

CASE(many_threads) {
  constexpr size_t kThreads = 4, kEach = 500;
  FabricOptions options;
  options.workers = 2 + me % 2;
  options.queue_depth = 32;
  options.batch = 8;
  std::atomic<uint32_t> started = 0;
  options.arg = &started;
  options.on_worker = [](uint32_t index, void* mask) {
    *static_cast<std::atomic<uint32_t>*>(mask) |= 1 << index;
  };
  Fabric fabric(job, options);
  fabric.allocate<uint64_t>("r", kThreads * kEach);
  std::vector<uint64_t> words(kThreads * kEach), back(words.size());
  std::iota(words.begin(), words.end(), uint64_t{me} << 32);
  std::atomic<size_t> finished = 0;
  std::vector<std::thread> threads;
  for (size_t first = 0; first < words.size(); first += kEach) {
    threads.emplace_back([&, first] {
      for (size_t i = first; i < first + kEach; ++i) {
        fabric.put(next, "r", 8 * i, {&words[i], 8}).then([&](int status, std::string_view) {
          CHECK(status == CONVENE_OK);
          ++finished;
        });
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  AWAIT(finished == words.size() && started == (1U << options.workers) - 1);
  fabric.get(next, "r", 0, back).wait();
  const auto counters = fabric.counters();
  CHECK(back == words && counters.operations == words.size() + 1 && counters.largest_batch <= 8);
  CHECK(counters.bytes_sent == 8 * words.size() && counters.bytes_received == 8 * words.size());
  CHECK(counters.endpoints_made == 1 && counters.keys_unpacked == 1);
  CHECK(counters.queue_wait_ns > 0 && counters.flush_ns > 0);
  job.fence();
}

// Without threads nothing starts before the wait, so the batches are known.
CASE(one_flush_per_batch) {
  FabricOptions options;
  options.flags = CONVENE_FABRIC_MANUAL;
  Fabric fabric(job, options);
  fabric.allocate("r", 2000);
  fabric.region_size(next, "r");
  for (const size_t size : {8, 2000}) {
    const std::string data = pattern(0, size);
    const auto before = fabric.counters();
    std::vector<Completion> puts;
    for (int i = 0; i < 300; ++i) puts.push_back(fabric.put(next, "r", 0, data));
    for (const Completion& put : puts) put.wait();
    const auto after = fabric.counters();
    CHECK(after.batches - before.batches == 3 && after.flushes - before.flushes == 3);
    CHECK(after.largest_batch == 128);
  }
  fence(fabric);
}

CASE(connect_all) {
  FabricOptions options;
  options.flags = CONVENE_FABRIC_CONNECT_ALL;
  Fabric eager(job, options), lazy(job);
  CHECK(eager.counters().endpoints_made == job.size() - 1 && lazy.counters().endpoints_made == 0);
  job.fence();
}

CASE(calls) {
  Fabric fabric(job);
  std::atomic<size_t> sum = 0;
  fabric.handle(1, echo);
  fabric.handle(2, [&](Call& call) { sum += std::stoul(std::string(call.request().view())); });
  // A handler may wait, here for a call back to its own caller.
  fabric.handle(3, [&](Call& call) { call.reply(fabric.call(call.rank(), 1, call.request())); });
  job.fence();
  for (const size_t size : sizes())
    CHECK(fabric.call(next, 1, pattern(me, size)) == pattern(me, size));
  CHECK(fabric.call(me, 1, "self") == "self" && fabric.call(next, 3, "nested") == "nested");
  std::vector<std::string> numbers(100);
  std::vector<Completion> sends;
  for (size_t i = 0; i < 100; ++i)
    sends.push_back(fabric.send(next, 2, numbers[i] = std::to_string(i)));
  for (const Completion& send : sends) send.wait();
  CHECK_FAILS(fabric.send(next, 9).wait(), CONVENE_ERR_NO_FUNCTION, "function 9");
  job.fence();
  CHECK(sum == 4950);
}

CASE(withdraw) {
  Fabric fabric(job);
  fabric.allocate("r", 100'000);
  const std::string data = pattern(me, 100'000);
  fabric.put(next, "r", 0, data).wait();
  job.fence();
  fabric.withdraw("r");
  job.fence();
  // The name is free again, and the old key, which was for a longer region, is not used.
  Completion waiting = fabric.put(next, "r", 0, data);
  job.fence();
  fabric.allocate("r", 10);
  CHECK_FAILS(waiting.wait(), CONVENE_ERR_BOUNDS, "of 10 bytes");
  CHECK_FAILS(fabric.withdraw("none"), CONVENE_ERR_NOT_FOUND, "no region 'none'");
  job.fence();
}

// Once withdraw returns, a writer that never pauses has stopped touching the memory.
CASE(withdraw_in_flight) {
  std::string memory(300'000, '\0');
  FabricOptions options;
  options.setup_ms = 100;
  Fabric fabric(job, options);
  std::atomic<bool> writing = false;
  fabric.handle(1, [&](Call&) { writing = true; });
  fabric.expose("r", memory);
  job.fence();
  if (me == 0) {
    const std::string data = pattern(0, memory.size());
    AWAIT(fabric.ping(1).status() == CONVENE_OK);
    fabric.put(1, "r", 0, data).wait();
    const Completion signal = fabric.send(1, 1);
    std::vector<Completion> puts(8);
    for (Completion& put : puts) put = fabric.put(1, "r", 0, data);
    size_t turn = 0;
    for (; puts[turn % 8].status() == CONVENE_OK; ++turn)
      puts[turn % 8] = fabric.put(1, "r", 0, data);
    CHECK_FAILS(puts[turn % 8].wait(), CONVENE_ERR_NOT_FOUND, "no region 'r'");
  } else if (me == 1) {
    AWAIT(writing);
    fabric.withdraw("r");
    std::fill(memory.begin(), memory.end(), '\0');
  }
  job.fence();
  CHECK(memory == std::string(memory.size(), '\0'));
}

CASE(remove_in_flight) {
  const std::string data = pattern(me, sizes().back() / 8);
  std::string back(data.size(), 0);
  Fabric fabric(job);
  fabric.allocate("r", data.size());
  std::atomic<bool> hold = true;
  fabric.handle(1, echo);
  fabric.handle(2, [&](Call&) { AWAIT(!hold); });
  job.fence();
  for (uint64_t round = 1; round <= 3 && me == 0; ++round) {
    CHECK(fabric.call(next, 1, data) == data && fabric.counters().endpoints_made == round);
    const Completion held = fabric.call_async(next, 2);
    std::vector<Completion> others;
    for (int i = 0; i < 4; ++i) {
      others.push_back(fabric.put(next, "r", 0, data));
      others.push_back(fabric.get(next, "r", 0, back));
      others.push_back(fabric.call_async(next, 1, data));
    }
    fabric.remove_host("elsewhere");
    CHECK(!held.ready());
    round == 1 ? fabric.remove_host(std::string(job.attribute(next, "host"))) : fabric.remove(next);
    CHECK_FAILS(held.wait(), CONVENE_ERR_CANCELED, "the endpoint was removed");
    for (const Completion& op : others)
      CHECK(op.status() == 0 || op.status() == CONVENE_ERR_CANCELED);
  }
  if (me == 0) {
    fabric.put(next, "r", 0, data).wait();
    fabric.get(next, "r", 0, back).wait();
    CHECK(back == data);
  }
  job.fence();
  hold = false;
}

// How often the worker threads have been put to sleep or preempted.
long worker_switches() {
  long total = 0;
  DIR* tasks = opendir("/proc/self/task");
  while (const dirent* task = readdir(tasks)) {
    FILE* status = fopen(("/proc/self/task/" + std::string(task->d_name) + "/status").c_str(), "r");
    bool is_worker = false;
    for (char line[4096]; status && fgets(line, sizeof line, status);) {
      is_worker |= std::strstr(line, "convene-worker") != nullptr;
      if (is_worker && std::strstr(line, "State:\tR")) total += random();
      if (is_worker && std::strstr(line, "ctxt_switches"))
        total += atol(std::strchr(line, ':') + 1);
    }
    if (status) fclose(status);
  }
  closedir(tasks);
  return total;
}

CASE(sleeps_when_idle) {
  Fabric fabric(job);
  fabric.ping(next).wait();
  job.fence();
  const auto sleeps_through_a_pause = [] {
    const long before = worker_switches();
    usleep(150'000);
    return before > 0 && worker_switches() == before;
  };
  int tries = 0;
  while (!sleeps_through_a_pause()) CHECK(++tries < 200);
  fabric.ping(next).wait();
  job.fence();
}

// The target registers its region, or lets its handler run, only after the temporaries have gone
// and their memory has been used again.
CASE(temporaries) {
  constexpr size_t kSize = 50'000;
  std::atomic<int> received = 0, called_back = 0;
  Fabric fabric(job);
  const auto text = [](uint32_t rank, size_t part) { return pattern(8 * rank + part, kSize); };
  const auto digits = [] { return std::array<char, 4>{'1', '2', '3', '4'}; };
  fabric.handle(1, [&](Call& call) {
    received += call.request().view() == text(previous, 5) || call.request().view() == text(me, 5);
  });
  fabric.handle(2, [&](Call& call) {
    fabric.send(call.rank(), 1, call.request()).then([](int, std::string_view) {});
  });
  const auto forward = [&](Call& call) { (void)fabric.send(call.rank(), 1, text(call.rank(), 5)); };
  fabric.handle(3, forward, {.run_inline = true});
  fabric.handle(4, [&](Call& call) {
    const auto body = std::make_shared<std::string>("body");
    call.reply({text(0, 6), *body}, body);
  });
  std::vector<Completion> puts;
  puts.push_back(fabric.put(next, "w", 0, text(me, 0)));
  puts.push_back(fabric.put(next, "w", kSize, {text(me, 1), text(me, 2)}));
  fabric.put(next, "w", 3 * kSize, text(me, 3)).then([&](int, std::string_view) { ++called_back; });
  puts.push_back(fabric.put(next, "w", 4 * kSize, digits()));
  puts.push_back(fabric.put(next, "w", 4 * kSize + 4, std::string(100, 'c').c_str()));
  const std::vector<std::string> litter(8, std::string(kSize, '!')), more(8, std::string(100, '!'));
  job.fence();

  const char* memory = fabric.allocate("w", 5 * kSize);
  fabric.send(next, 1, text(me, 5)).wait();
  fabric.send(next, 2, text(me, 5)).wait();
  fabric.send(next, 3).wait();
  CHECK(fabric.call(next, 4) == text(0, 6) + "body");
  for (const Completion& put : puts) put.wait();
  AWAIT(called_back == 1 && received == 3);
  job.fence();
  for (size_t part = 0; part < 4; ++part) {
    CHECK(std::string_view(memory + part * kSize, kSize) == text(previous, part));
  }
  CHECK(memory + 4 * kSize == "1234" + std::string(100, 'c'));
  job.fence();
}

CASE(client_finalized_first) {
  convene::Client second;
  Fabric fabric(second);
  second.finalize();
  fabric.ping(next).wait();
  job.fence();
}

// These two are run alone.
CASE(misspelt_region) {
  Fabric fabric(job);
  if (me == 0) fabric.put(1, "wieghts", 0, "x").wait();
  AWAIT(me == 0 || access("go", F_OK) == 0);
  fabric.allocate("wieghts", 1);
  std::puts("registered");
  std::fflush(stdout);
  AWAIT(access("end", F_OK) == 0);
}

CASE(dropped_in_a_turn) {
  Fabric fabric(job);
  const auto answer = [&](Call&) {
    const std::string local(100, 'x');
    const Completion sent = fabric.send(me, 1, local);
  };
  fabric.handle(2, answer, {.run_inline = true});
  fabric.call(me, 2);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv, me == 0);
}
