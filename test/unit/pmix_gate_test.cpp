#include <sys/socket.h>
#include <unistd.h>

#include <random>

#include "common/os/network.h"
#include "daemon/front/pmix/admission/greeting.h"
#include "daemon/front/pmix/admission/socket_owner.h"
#include "unit.h"

namespace convene::pmix {
namespace {

using namespace std::string_literals;

std::string with_header(const std::string& body, std::uint32_t length) {
  std::string header(8 + sizeof(std::size_t), '\0');
  header.replace(8, sizeof length, reinterpret_cast<const char*>(&length), sizeof length);
  return header + body;
}

std::string body_of(char role) {
  return "native\0\0\0\0\2id"s + role + "job\0\0\0\1\2"s + "4.2.2\0v41\0\1hash\0"s;
}

std::string greeting_of(char role) {
  return with_header(body_of(role), body_of(role).size());
}

}  // namespace

TEST(a_greeting_names_its_rank) {
  const Greeting greeting = parse_greeting(greeting_of(0));
  ck_assert(greeting.state == Greeting::State::whole);
  ASSERT_TEXT(greeting.name_space, "job");
  ck_assert_uint_eq(greeting.rank, 258);
}

TEST(every_start_of_a_greeting_asks_for_more) {
  const std::string whole = greeting_of(0);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const Greeting greeting = parse_greeting(whole.substr(0, size));
    ck_assert(greeting.state == Greeting::State::partial);
    ck_assert(greeting.size > size && greeting.size <= whole.size());
  }
}

TEST(tools_short_bodies_and_huge_lengths_are_refused) {
  ck_assert(parse_greeting(greeting_of(4)).state == Greeting::State::refused);
  ck_assert(parse_greeting(with_header("", 0xffffffff)).state == Greeting::State::refused);
  for (std::size_t size = 0; size < body_of(0).size(); ++size) {
    const std::string cut = with_header(body_of(0).substr(0, size), size);
    ck_assert(parse_greeting(cut).state == Greeting::State::refused);
  }
}

TEST(random_bodies_are_refused) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string body(random() % 200, '\0');
    for (char& byte : body) byte = static_cast<char>(random());
    ck_assert(parse_greeting(with_header(body, body.size())).state == Greeting::State::refused);
  }
}

TEST(the_kernel_names_the_owner_of_an_open_connection_only) {
  const Fd listener = listen_on_loopback();
  Fd client = begin_connecting("127.0.0.1", local_port(listener.get()));
  const Fd server(accept(listener.get(), nullptr, nullptr));
  ck_assert(owner_of_peer(server.get()) == geteuid());
  ck_assert(owner_of_peer_by_proc(server.get()) == geteuid());
  client.reset();
  ck_assert(!owner_of_peer(server.get()));
  ck_assert(!owner_of_peer_by_proc(server.get()));
}

}  // namespace convene::pmix
