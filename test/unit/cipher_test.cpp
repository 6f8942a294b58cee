#include "daemon/net/cipher.h"

#include "unit.h"

namespace convene::net {
namespace {

const std::string kSecret(kSecretSize, 's');

std::string shake(Cipher& cipher, std::string_view greeting) {
  wire::Inbox received;
  received.append(greeting);
  return cipher.shake_hands(received);
}

std::string open(Cipher& cipher, std::string_view records) {
  wire::Inbox received, plain;
  received.append(records);
  cipher.open(received, plain);
  return std::string(plain.bytes().view());
}

struct Session {
  Session() { shake(child, shake(parent, child.greeting())); }
  Cipher child{Cipher::Side::child, kSecret};
  Cipher parent{Cipher::Side::parent, kSecret};
};

TEST(records_cross_in_any_pieces_and_show_nothing) {
  Session session;
  std::string text;
  while (text.size() < 200000) text += "a line of output\n";
  const std::string sealed = session.child.seal(text);
  ck_assert(sealed.find("of output") == std::string::npos);
  wire::Inbox received, plain;
  for (std::size_t at = 0, size = 1; at < sealed.size(); at += size++) {
    received.append(std::string_view(sealed).substr(at, size));
    session.parent.open(received, plain);
  }
  ck_assert(plain.bytes().view() == text);
  ASSERT_TEXT(open(session.child, session.parent.seal("back")), "back");
}

TEST(neither_side_accepts_another_secret) {
  const std::string other(kSecretSize, 'o');
  Cipher parent(Cipher::Side::parent, kSecret), stranger(Cipher::Side::child, other);
  ASSERT_FAILS(shake(parent, stranger.greeting()), "does not hold");
  ck_assert(!parent.is_established());

  Cipher child(Cipher::Side::child, kSecret), impostor(Cipher::Side::parent, other);
  ASSERT_FAILS(shake(child, shake(impostor, stranger.greeting())), "does not hold");
  ck_assert(!child.is_established());
}

TEST(a_greeting_is_no_answer_to_itself_or_to_another) {
  Cipher child(Cipher::Side::child, kSecret), earlier(Cipher::Side::child, kSecret);
  Cipher parent(Cipher::Side::parent, kSecret);
  ASSERT_FAILS(shake(child, child.greeting()), "does not hold");
  ASSERT_FAILS(shake(child, shake(parent, earlier.greeting())), "does not hold");
}

TEST(another_protocol_is_refused_at_its_first_byte) {
  Cipher parent(Cipher::Side::parent, kSecret);
  ASSERT_FAILS(shake(parent, "G"), "not a convene daemon");
}

TEST(another_version_is_told_from_another_secret) {
  Cipher parent(Cipher::Side::parent, kSecret), child(Cipher::Side::child, kSecret);
  ASSERT_FAILS(shake(parent, "CNVLINK1"), "another version of convene");
  ASSERT_FAILS(shake(child, "CNVLINK3"), "another version of convene");
}

TEST(a_change_to_any_byte_is_caught) {
  for (std::size_t at = 0, size = Session().child.seal("launch").size(); at < size; ++at) {
    Session session;
    std::string record = session.child.seal("launch");
    record[at] = static_cast<char>(record[at] ^ 1 << at % 8);
    ASSERT_FAILS(open(session.parent, record), "changed or replayed");
  }
}

TEST(a_record_cannot_be_replayed_dropped_or_reflected) {
  Session replayed, dropped, reflected;
  const std::string record = replayed.child.seal("once");
  ASSERT_TEXT(open(replayed.parent, record), "once");
  ASSERT_FAILS(open(replayed.parent, record), "changed or replayed");

  dropped.child.seal("first");
  ASSERT_FAILS(open(dropped.parent, dropped.child.seal(std::string(100, '2'))),
               "changed or replayed");
  ASSERT_FAILS(open(reflected.child, reflected.child.seal("up")), "changed or replayed");
}

TEST(a_whole_session_cannot_be_replayed) {
  Session recorded;
  Cipher parent(Cipher::Side::parent, kSecret);
  shake(parent, recorded.child.greeting());
  ASSERT_FAILS(open(parent, recorded.child.seal("hello")), "changed or replayed");
}

}  // namespace
}  // namespace convene::net
