// Servers and their clients, outside any job.
#include "check.h"

FabricOptions with_secret(const char* secret) {
  FabricOptions options;
  options.secret = secret;
  options.secret_size = secret ? std::strlen(secret) : 0;
  return options;
}

struct Pair {
  explicit Pair(const FabricOptions& options = {}) : server(options), client(options) {
    server.handle(1, echo);
    peer = client.connect(url = server.listen());
  }
  std::atomic<bool> released = false;
  std::atomic<int> entered = 0;
  void handle_slowly(uint32_t function) {
    server.handle(function, [this](Call& call) {
      ++entered;
      AWAIT(released);
      echo(call);
    });
  }
  Fabric server, client;
  std::string url;
  Fabric::Peer peer;
};

void check_messages(Fabric& client, Fabric::Peer peer) {
  for (const size_t size : sizes()) {
    const std::string a = pattern(1, size), b = pattern(2, size / 3);
    CHECK(client.call(peer, 1, a) == a);
    CHECK(client.call(peer, 1, {"head", a, Buffer(), b}) == "head" + a + b);
  }
}

void check_region(Fabric& client, Fabric::Peer peer, const std::string& data) {
  std::string back(data.size(), '\0');
  client.put(peer, "r", 1, data).wait();
  client.get(peer, "r", 1, back).wait();
  CHECK(back == data);
}

CASE(messages) {
  Pair pair;
  check_messages(pair.client, pair.peer);
  pair.server.handle(2, [](Call& call) {
    CHECK(call.rank() == CONVENE_NO_RANK && call.piece_count() == 3 && call.piece(1).size == 0);
    const std::string middle = "|";
    call.reply({call.piece(2), middle, call.piece(0)});
  });
  const std::string big = pattern(3, 100'000);
  CHECK(pair.client.call(pair.peer, 2, {"a", "", big}) == big + "|a");

  auto lent = std::make_shared<std::string>(big);
  const std::weak_ptr<std::string> watch = lent;
  pair.server.handle(3, [&](Call& call) { call.reply(*lent, lent), lent.reset(); });
  CHECK(pair.client.call(pair.peer, 3) == big);
  AWAIT(watch.expired());
}

// The request is one block 64 times over, so that only the server needs a gibibyte.
CASE(gibibyte) {
  Pair pair;
  const std::string block = pattern(4, CONVENE_MAX_MESSAGE / CONVENE_MAX_PIECES + 64);
  std::vector<Buffer> pieces;
  for (size_t i = 0; i < 64; ++i) pieces.emplace_back(&block[i], block.size() - 64);
  const Completion call = pair.client.call_async(pair.peer, 1, pieces);
  CHECK(call.reply().size() == CONVENE_MAX_MESSAGE);
  for (size_t i = 0; i < 64; ++i) {
    CHECK(call.reply().substr(i * pieces[i].size, pieces[i].size) == pieces[i].view());
  }
  ++pieces[0].size;
  CHECK_FAILS(pair.client.call(pair.peer, 1, pieces), CONVENE_ERR_LIMIT, "1 GiB");
}

CASE(allocator) {
  std::string arena(200'000, '\0');
  std::atomic<int> released = 0;
  Pair pair;
  const auto allocate = [&](size_t size) { return size > arena.size() ? Buffer() : Buffer(arena); };
  pair.server.handle(
      2,
      [&](Call& call) {
        const size_t size = call.request().size;
        CHECK(call.request().data == arena.data() && arena.substr(0, size) == pattern(5, size));
      },
      {.allocate = allocate, .release = [&](const Buffer&) { ++released; }});
  int calls = 0;
  for (const size_t size : {5, 200'000}) {
    pair.client.call(pair.peer, 2, pattern(5, size));
    ++calls;
    AWAIT(released == calls);
  }
  CHECK_FAILS(pair.client.call(pair.peer, 2, pattern(5, 5 << 20)), CONVENE_ERR_HANDLER,
              "no memory");
  CHECK(released == 2 && pair.client.call(pair.peer, 1, "x") == "x");
}

CASE(failures_harm_no_others) {
  Pair pair;
  auto& [released, entered, server, client, url, peer] = pair;
  pair.handle_slowly(2);
  server.handle(3, [](Call&) { throw std::runtime_error("disk \x1b[2Jfull"); });
  server.handle(4, [](Call&) { throw 42; }, {.run_inline = true});
  server.handle(5, [&](Call&) { pair.server.withdraw("r"); }, {.run_inline = true});
  server.handle(6, [&](Call&) { pair.server.find("nobody"); }, {.run_inline = true});
  const Completion bystander = client.call_async(peer, 2, "patient");
  CHECK_FAILS(client.call(peer, 99, pattern(0, 5 << 20)), CONVENE_ERR_NO_FUNCTION, "function 99");
  CHECK_FAILS(client.call(peer, 3), CONVENE_ERR_HANDLER, "function 3 failed: disk \\x1b[2Jfull");
  CHECK_FAILS(client.call(peer, 4), CONVENE_ERR_HANDLER, "unknown type");
  CHECK_FAILS(client.call(peer, 5), CONVENE_ERR_HANDLER, "must not wait");
  CHECK_FAILS(client.call(peer, 6), CONVENE_ERR_HANDLER, "must not wait");
  CHECK_FAILS(client.call(peer, 2, "late", 20ms), CONVENE_ERR_TIMEOUT, url.c_str());
  CHECK_FAILS(client.call(peer, 1, std::vector<Buffer>(65)), CONVENE_ERR_LIMIT, "65 pieces");
  CHECK_FAILS(server.handle(1, echo), CONVENE_ERR_EXISTS, "function 1");
  CHECK(bystander.status(1ms) == CONVENE_ERR_PENDING);
  released = true;
  CHECK(bystander.reply() == "patient" && client.counters().endpoints_made == 1);
}

CASE(bounded_queues) {
  FabricOptions options;
  options.queue_depth = 2;
  Pair pair(options);
  pair.handle_slowly(2);
  Fabric roomy;
  const auto peer = roomy.connect(pair.url);
  std::vector<Completion> calls;
  for (int i = 0; i < 2; ++i) calls.push_back(pair.client.call_async(pair.peer, 2, "x"));
  CHECK_FAILS(pair.client.call(pair.peer, 1, "x", 10ms), CONVENE_ERR_BUSY, "queue's depth");
  // A client with a deeper queue than its server's holds its calls back, and loses none.
  for (int i = 0; i < 50; ++i) calls.push_back(roomy.call_async(peer, 2, "x"));
  AWAIT(pair.entered == 4);
  pair.released = true;
  for (const Completion& call : calls) CHECK(call.reply() == "x");
}

CASE(shutdown_drains) {
  Pair pair;
  pair.handle_slowly(2);
  const std::string big = pattern(6, 300'000);
  const Completion in_flight = pair.client.call_async(pair.peer, 2, big);
  AWAIT(pair.entered == 1);
  CHECK(!pair.server.wait(1ms) && !pair.server.shutdown(1ms));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back(
        [&, i] { CHECK((i % 2 ? pair.server.wait() : pair.server.shutdown()) && pair.released); });
  }
  CHECK_FAILS(pair.client.call(pair.peer, 1), CONVENE_ERR_SHUTDOWN, "shutting down");
  CHECK_FAILS(Fabric().connect(pair.url), CONVENE_ERR_PEER_LOST, "cannot connect");
  pair.released = true;
  for (std::thread& thread : threads) thread.join();
  CHECK(in_flight.reply() == big);
}

CASE(ports) {
  Fabric client, second, third;
  auto first = std::make_unique<Fabric>();
  CHECK(first->listen({.url = "ucx://127.0.0.1:7100-7101"}) == "ucx://127.0.0.1:7100");
  CHECK(second.listen({.url = "localhost:7100-7101"}) == "ucx://127.0.0.1:7101" &&
        second.port() == 7101);
  CHECK_FAILS(third.listen({.url = ":7100-7101"}), CONVENE_ERR_ADDRESS,
              "7100-7101: Address already");
  CHECK_FAILS(third.listen({.url = "10.213.0.200:0"}), CONVENE_ERR_ADDRESS, "assign");
  CHECK_FAILS(third.listen({.name = "x"}), CONVENE_ERR_INVALID, "opened with a client");
  CHECK_FAILS(second.listen(), CONVENE_ERR_EXISTS, "7101 already");
  CHECK_FAILS(client.connect("127.0.0.1:7102"), CONVENE_ERR_PEER_LOST, "7102: cannot connect");
  CHECK_FAILS(client.connect("127.0.0.1"), CONVENE_ERR_INVALID, "one port");

  // A restarted server gets its port back, and its client finds it again.
  const auto peer = client.connect("ucx://localhost:7100\n");
  first.reset();
  AWAIT(client.ping(peer).status() == CONVENE_ERR_PEER_LOST);
  third.listen({.url = "127.0.0.1:7100"});
  client.ping(peer).wait();
}

CASE(devices) {
  FabricOptions options;
  options.devices = "lo";
  options.transports = "tcp";
  Pair pair(options);
  CHECK(pair.url.starts_with("ucx://127.0.0.1:"));
  CHECK(pair.client.path(pair.peer).device == std::string("lo"));
  options.devices = "mlx9_9:1";
  CHECK_FAILS(Fabric{options}, CONVENE_ERR_UNSUPPORTED, "no device 'mlx9_9'");
}

CASE(clients_and_hooks) {
  std::atomic<int> by_worker[2] = {};
  std::atomic<int> connected = 0;
  std::atomic<bool> refuse = false;
  const auto on_connect = [&](const char* address, uint32_t worker) -> void* {
    if (refuse) throw std::runtime_error("not today");
    ++by_worker[worker];
    ++connected;
    return new std::string(address);
  };
  const auto on_disconnect = [&](void* session) {
    delete static_cast<std::string*>(session);
    --connected;
  };
  FabricOptions options;
  options.workers = 2;
  Fabric server(options);
  server.handle(1, [](Call& call) { call.reply(*static_cast<std::string*>(call.session())); });
  const std::string url = server.listen({"127.0.0.1", "", 4, on_connect, on_disconnect});

  std::list<Fabric> clients(4);
  for (Fabric& client : clients)
    CHECK(client.call(client.connect(url), 1).starts_with("ucx://127."));
  CHECK(by_worker[0] == 2 && by_worker[1] == 2);
  Fabric late;
  CHECK_FAILS(late.connect(url), CONVENE_ERR_BUSY, "no more clients");
  clients.clear();
  AWAIT(connected == 0);
  refuse = true;
  CHECK_FAILS(late.connect(url), CONVENE_ERR_DENIED, "refused this client: not today");
  refuse = false;
  late.connect(url);
}

CASE(secure) {
  Pair pair(with_secret("correct horse battery"));
  check_messages(pair.client, pair.peer);
  CHECK_FAILS(Fabric(with_secret("correct horse batterY")).connect(pair.url), CONVENE_ERR_DENIED,
              "secrets differ");
  CHECK_FAILS(Fabric().connect(pair.url), CONVENE_ERR_DENIED, "needs a secret");
  Fabric plain;
  CHECK_FAILS(pair.client.connect(plain.listen()), CONVENE_ERR_DENIED, "does not use a secret");
  CHECK_FAILS(Fabric{with_secret("short")}, CONVENE_ERR_INVALID, "16 bytes");
  CHECK_FAILS(pair.client.call(pair.peer, 9, pattern(0, 100'000)), CONVENE_ERR_NO_FUNCTION, "9");
  CHECK(pair.client.call(pair.peer, 1, "still here") == "still here");
}

// The test hides any GPU from UCX.
CASE(no_cuda) {
  Pair pair;
  char byte = 0;
  const Buffer on_gpu(&byte, 1, CONVENE_MEMORY_CUDA);
  CHECK_FAILS(pair.client.call(pair.peer, 1, on_gpu), CONVENE_ERR_UNSUPPORTED, "no CUDA support");
  CHECK_FAILS(pair.server.expose("r", on_gpu), CONVENE_ERR_UNSUPPORTED, "no CUDA support");
  FabricOptions options;
  options.cuda_context = &byte;
  CHECK_FAILS(Fabric{options}, CONVENE_ERR_UNSUPPORTED, "no CUDA support");
}

// These two run on different hosts, with $SECRET if it is set.
CASE(serve) {
  Fabric server(with_secret(getenv("SECRET")));
  server.handle(1, echo);
  server.handle(2, [&](Call&) { server.shutdown(0ms); });
  server.allocate("r", 1 << 20);
  std::printf("%s\n", server.listen().c_str());
  std::fflush(stdout);
  server.wait();
}

CASE(visit) {
  Fabric client(with_secret(getenv("SECRET")));
  const auto peer = client.connect(getenv("URL"));
  CHECK(client.call(peer, 1, "the eagle has landed") == "the eagle has landed");
  check_messages(client, peer);
  for (const size_t size : {0, 2000, 500'000})
    check_region(client, peer, "the eagle has landed" + pattern(7, size));
  std::printf("%s/%s\n", client.path(peer).transport, client.path(peer).device);
  client.call(peer, 2);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv, true);
}
