#include "client/fabric/wire/cipher.h"
#include "client/fabric/wire/contact.h"
#include "unit.h"

using namespace convene::fabric;

namespace {

std::string parsed(std::string_view text) {
  const Url url = Url::parse(text);
  return fmt::format("{} {} {}", url.host, url.first_port, url.last_port);
}

std::string encoded(const Frame& frame) {
  std::string header(frame.size(), '\0');
  ck_assert_ptr_eq(frame.encode(header.data()), header.data() + header.size());
  return header;
}

struct Ends {
  explicit Ends(std::string_view server_secret = "secret") {
    client.agree("secret", server.public_key(), true);
    server.agree(server_secret, client.public_key(), false);
    client.seal(frame, buffer_of(body));
  }
  Cipher client, server;
  Frame frame{Kind::kCall, 7, 8, 9, 10, 5, 0, 11, {2, 3}};
  std::string body = "hello";
};

}  // namespace

TEST(urls_as_people_type_them) {
  ASSERT_TEXT(parsed("ucx://node1:7000"), "node1 7000 7000");
  ASSERT_TEXT(parsed(" node-1:7000-7010/\r\n"), "node-1 7000 7010");
  ASSERT_TEXT(parsed("ucx://[::1]:65535"), "::1 65535 65535");
  ASSERT_TEXT(parsed(":0"), " 0 0");
  ASSERT_TEXT(parsed("node1"), "node1 0 0");
  ASSERT_TEXT(parsed(""), " 0 0");
}

TEST(a_bad_url_names_its_fault) {
  ASSERT_FAILS(parsed("http://node1:80"), "the scheme is not ucx");
  ASSERT_FAILS(parsed("[::1:80"), "not closed");
  ASSERT_FAILS(parsed("fe80::1"), "IPv6 in brackets");
  ASSERT_FAILS(parsed("node1:9-8"), "backwards");
  for (const char* url : {"a:", "a:65536", "a:-1", "a:1-", "a:http", "a:80/path"}) {
    ASSERT_FAILS(parsed(url), "a port is from 0 to 65535");
  }
}

TEST(ranks_that_share_only_tcp_meet_on_their_common_network) {
  const Interface loopback{"lo", 0x7f000001, 0xff000000}, bridge{"docker0", 0xac110001, 0xffff0000};
  const auto host = [&](const char* name, uint32_t number, bool rdma = false) {
    const Interface routed{"eth0", 0xc0a80001 + (number << 8), 0xffffff00};
    const Interface common{"eth1", 0x0a000000 + number, 0xffffff00};
    return Contact::decode(
        Contact{name, {true, rdma, {loopback, bridge, routed, common}}, {{"w", 9}}}.encode());
  };
  const auto route = [](const Contact& from, const Contact& to) {
    const auto socket = socket_route(from, to, to.workers[0].port);
    return socket ? socket->url() : "by address";
  };
  Contact a = host("a", 1), b = host("b", 2);
  ASSERT_TEXT(route(a, b), "ucx://10.0.0.2:9");
  ASSERT_TEXT(route(host("a", 1, true), b), "ucx://10.0.0.2:9");
  ASSERT_TEXT(route(host("a", 1, true), host("b", 2, true)), "by address");
  ASSERT_TEXT(route(a, a), "by address");
  ASSERT_TEXT(route(a, host("alias of a", 1)), "by address");
  b.transports.tcp.pop_back();
  ASSERT_TEXT(route(a, b), "ucx://192.168.2.1:9");
  a.transports.shared_memory = false;
  ASSERT_TEXT(route(a, a), "ucx://127.0.0.1:9");
}

TEST(a_contact_may_gain_fields_but_needs_a_worker) {
  const Contact contact{"a", {}, {{"first", 1}, {"second", 2}}};
  const Contact read = Contact::decode(contact.encode() + "a later field");
  ck_assert(read.workers.size() == 2 && read.workers[1].port == 2);
  ASSERT_FAILS(Contact::decode(Contact{"a"}.encode()), "no worker");
}

TEST(a_frame_survives_and_no_prefix_of_it_decodes) {
  const std::string header = encoded(Ends().frame);
  ck_assert(encoded(Frame::decode(header)) == header);
  for (size_t size = 0; size < header.size(); ++size) {
    ASSERT_FAILS(Frame::decode(header.substr(0, size)), "cut short");
  }
}

TEST(a_seal_opens_only_at_the_other_end_with_the_same_secret) {
  Ends good, reflected, wrong("secreT");
  ck_assert(good.body != "hello");
  ck_assert(good.server.open(good.frame, buffer_of(good.body)));
  ASSERT_TEXT(good.body, "hello");
  ck_assert(!reflected.client.open(reflected.frame, buffer_of(reflected.body)));
  ck_assert(!wrong.server.open(wrong.frame, buffer_of(wrong.body)));
}

TEST(a_seal_covers_the_body_and_the_header) {
  const Ends ends;
  const std::string header = encoded(ends.frame);
  const std::string message = header + ends.body;
  for (size_t at = 4; at < message.size(); ++at) {
    std::string altered = message;
    altered[at] ^= 1;
    std::string body = altered.substr(header.size());
    const bool is_fragment_offset = at >= 36 && at < 40;
    ck_assert(ends.server.open(Frame::decode(altered), buffer_of(body)) == is_fragment_offset);
  }
}

TEST(messages_may_overtake_but_not_repeat) {
  Cipher cipher;
  for (uint64_t sequence : {1, 4, 3, 2, 6}) ck_assert(cipher.is_fresh(sequence));
  for (uint64_t sequence : {0, 1, 2, 3, 4, 6}) ck_assert(!cipher.is_fresh(sequence));
  ck_assert(cipher.is_fresh(5));
}
