// Rank 0 serves a function under a name. Every rank finds the server, calls it and checks the
// reply.
//
//   c++ rpc_echo.cpp -o rpc_echo $(pkg-config --cflags --libs convene-fabric)
//   convene run -n 4 ./rpc_echo
#include <convene/fabric.hpp>
#include <cstdio>

constexpr uint32_t kEcho = 1;

int main() try {
  convene::Client job;
  convene::Fabric fabric(job);

  std::string url;
  if (job.rank() == 0) {
    fabric.handle(kEcho, [](convene::Call& call) { call.reply(call.request()); });
    convene::ListenOptions options;
    options.name = "echo";
    options.max_clients = job.size();
    url = fabric.listen(options);
  }

  const auto server = fabric.find("echo");
  const std::string greeting = "hello from rank " + std::to_string(job.rank());
  for (const size_t size : {0, 100, 100'000}) {
    const std::string padding(size, static_cast<char>('a' + job.rank() % 26));
    const auto reply = fabric.call(server, kEcho, {greeting, padding}, std::chrono::seconds(60));
    if (reply != greeting + padding) throw std::runtime_error("the echo differs from the request");
  }

  job.fence();  // the server stays until every rank is done
  if (job.rank() == 0) {
    fabric.shutdown();
    std::printf("rpc_echo: ok, %u ranks made %lu calls to %s\n", job.size(),
                static_cast<unsigned long>(fabric.counters().calls_served), url.c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "rpc_echo: %s\n", error.what());
  return 1;
}
