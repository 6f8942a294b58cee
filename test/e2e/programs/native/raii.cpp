// Every member of <convene/convene.hpp>.
#include <cassert>
#include <convene/convene.hpp>
#include <cstdio>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  convene::Client first;
  convene::Client client = std::move(first);
  if (argc > 1) {
    client.abort(7, argv[1]);
    return 7;
  }
  const uint32_t rank = client.rank();
  const uint32_t next = (rank + 1) % client.size();
  convene::Request early = client.get_nb(next, "key");
  assert(!early.test() && !early.wait(1ms) && client.fd() >= 0);
  assert(!early.wait(-5ms));  // a deadline that has passed
  client.fence();
  client.put("key", std::to_string(rank));
  client.commit();
  assert(early.value() == std::to_string(next));
  assert(client.fence_nb(CONVENE_COLLECT).wait() && client.fence_nb({rank}, 0).wait());
  if (rank == 0) client.fence({rank});  // a list of one, and not flags
  client.fence(std::vector{rank}, CONVENE_COLLECT);
  assert(client.get(next, "key") == std::to_string(next));
  assert(client.attribute_u32(0, "size") == client.size() && client.dead_ranks().empty());
  assert(client.dead_ranks_nb(0).value().empty() && !client.dead_ranks_nb(1).test());

  client.set_timeout(1ms);
  int status = CONVENE_OK;
  try {
    client.get(next, "never");
  } catch (const convene::Exception& error) {
    status = error.status();
  }
  assert(status == CONVENE_ERR_TIMEOUT);
  client.set_timeout(convene::forever);

  client.publish("name" + std::to_string(rank), "value");
  assert(client.lookup("name" + std::to_string(rank)) == "value");
  client.unpublish("name" + std::to_string(rank));
  if (rank == 0) {
    const auto job = client.spawn({{1, {"sh", "-c", "echo $WORD"}, {"WORD=ok"}}});
    assert(job != client.attribute(0, "job"));
  }
  client.fence();
  if (rank == 0) client.finalize();
  std::puts("ok");
}
