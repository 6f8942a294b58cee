// Each rank runs a server under a name, then finds the next rank's, calls it and checks the reply.
//
//   c++ rpc_echo.cpp -o rpc_echo $(pkg-config --cflags --libs convene-fabric)
//   convene run -n 4 ./rpc_echo
#include <convene/fabric.hpp>
#include <cstdio>

constexpr uint32_t kEcho = 1;

int main() try {
  convene::Client job;
  convene::Fabric fabric(job);

  fabric.handle(kEcho, [](convene::Call& call) { call.reply(call.request()); });
  convene::ListenOptions options;
  options.name = "echo-" + std::string(job.attribute(0, "job")) + "-";
  const std::string next = options.name + std::to_string((job.rank() + 1) % job.size());
  options.name += std::to_string(job.rank());
  const std::string url = fabric.listen(options);

  const auto server = fabric.find(next);
  const std::string greeting = "hello from rank " + std::to_string(job.rank());
  for (const size_t size : {0, 100, 100'000}) {
    const std::string padding(size, static_cast<char>('a' + job.rank() % 26));
    const auto reply = fabric.call(server, kEcho, {greeting, padding}, std::chrono::seconds(60));
    if (reply != greeting + padding) throw std::runtime_error("the echo differs from the request");
  }

  job.fence();  // every server stays until its client is done
  fabric.shutdown();
  if (job.rank() == 0) {
    std::printf("rpc_echo: ok, %u ranks each served %d calls (rank 0 at %s)\n", job.size(),
                static_cast<int>(fabric.counters().calls_served), url.c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "rpc_echo: %s\n", error.what());
  return 1;
}
