#include <sys/socket.h>

#include <map>
#include <random>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/frame_connection.h"
#include "common/wire/own_command.h"
#include "common/wire/rank_messages.h"
#include "common/wire/segment.h"
#include "unit.h"

using namespace convene;
using namespace convene::wire;
using namespace std::string_literals;

namespace {

std::string random_text(std::mt19937& dice, std::size_t longest) {
  std::string text(dice() % (longest + 1), '\0');
  for (char& byte : text) byte = static_cast<char>(dice());
  return text;
}

Fence random_fence(std::mt19937& dice) {
  Fence fence{.collect = dice() % 2 == 0};
  for (unsigned count = dice() % 3; count > 0; --count) {
    fence.members.push_back(
        {static_cast<JobNumber>(dice()), RankSet::span(dice() % 9, dice() % 70000)});
    fence.entries.push_back({Scope::remote, random_text(dice, 40), Bytes(random_text(dice, 300))});
  }
  return fence;
}

template <class Message>
Message decoded(std::string payload) {
  return decode<Message>(Bytes(std::move(payload)));
}

}  // namespace

TEST(a_frame_has_the_documented_bytes) {
  ck_assert(frame_of(Attribute{300, "x"}, 0x01020304, 7) ==
            "CNVN\x01\x02\x05\0\x07\0\0\0\x04\x03\x02\x01\x10\0\0\0"
            "\x82\xa4rank\xcd\x01\x2c\xa4name\xa1x"s);
}

TEST(a_bad_header_is_refused_before_its_payload_comes) {
  const auto parse_with = [](std::size_t offset, char byte) {
    std::string header = frame_of(Finalize{}).substr(0, kHeaderSize);
    header[offset] = byte;
    return parse_frame(Bytes(header), 1000);
  };
  ASSERT_FAILS(parse_frame(Bytes("CX"), 1000), "must start with");
  ASSERT_FAILS(parse_with(4, 2), "version 2");
  ASSERT_FAILS(parse_with(5, 1), "type 1");
  ASSERT_FAILS(parse_with(19, 1), "past the limit of 1000");
  ck_assert(!parse_with(16, 9));
}

TEST(decoding_skips_the_unknown_and_defaults_the_missing) {
  const Get get = decoded<Get>("\x83\xa3new\x92\x01\x81\x01\x02\xa7timeout\xc0\xa4rank\x05");
  ck_assert(get.rank == 5 && get.timeout == kForever && get.key.empty());
  ck_assert(decoded<Get>("").rank == 0);
  ASSERT_FAILS(decoded<Get>("\x81\xa4rank\xff"), "'rank' must be from 0");
  ASSERT_FAILS(decoded<Get>("\x81\xa3key\x01"), "'key' must be a string");
  ASSERT_FAILS(decoded<Get>(std::string(17, '\x91') + '\x01'), "deeper than 16");
  ASSERT_FAILS(decoded<Members>("\x81\xa5ranks\x91\x01"), "pairs");
  ASSERT_FAILS(decoded<JobMap>("\x81\xa9placement\x91\x01"), "triples");
}

TEST(frames_survive_being_cut_anywhere) {
  std::mt19937 dice(1);
  std::vector<std::string> payloads;
  std::string stream;
  for (std::uint32_t tag = 0; tag < 200; ++tag) {
    const Fence fence = random_fence(dice);
    payloads.push_back(encode(fence));
    stream += frame_of(fence, tag);
  }
  Inbox inbox;
  std::vector<Frame> frames;  // held while the inbox moves on
  for (std::size_t at = 0, step = 0; at < stream.size(); at += step) {
    inbox.append(stream.substr(at, step = dice() % 90));
    while (const auto frame = parse_frame(inbox.bytes(), 4096)) {
      inbox.consume(frames.emplace_back(*frame).size());
    }
  }
  ck_assert_uint_eq(frames.size(), payloads.size());
  for (const Frame& frame : frames) {
    ck_assert(encode(frame.as<Fence>()) == payloads[frame.header.tag]);
  }
}

TEST(a_damaged_payload_is_an_error_or_a_message) {
  std::mt19937 dice(2);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string payload = encode(random_fence(dice));
    payload[dice() % payload.size()] = static_cast<char>(dice());
    try {
      const std::string again = encode(decoded<Fence>(payload));
      ck_assert(encode(decoded<Fence>(again)) == again);
    } catch (const Error&) {
      ++refused;
    }
  }
  ck_assert(refused > 0 && refused < 1000);
}

TEST(a_segment_finds_the_last_of_each_key) {
  std::mt19937 dice(3);
  for (int round = 0; round < 50; ++round) {
    std::map<std::pair<Rank, std::string>, std::string> model;
    std::string records;
    for (int count = 0; count < round; ++count) {
      const Rank rank = dice() % 4;
      const std::string key(1 + dice() % 9, 'k');
      const std::string& value = model[{rank, key}] = random_text(dice, 20);
      append_record(records, {.owner = {1, rank}, .key = key, .value = value});
    }
    const std::string bytes = build_segment(records);
    const Segment segment(bytes);
    for (const auto& [name, value] : model) {
      const auto found = segment.find({1, name.first}, name.second);
      ck_assert(found && found->value == value && (found->value.data() - bytes.data()) % 8 == 0);
    }
    ck_assert(!segment.find({2, 0}, "k") && !segment.find({1, 0}, "x"));
    ck_assert_uint_eq(segment.records().size(), round);
  }
}

TEST(a_damaged_segment_is_refused) {
  std::string records;
  append_record(records, {.owner = {1, 0}, .key = "key", .value = "12345678"});
  const std::string bytes = build_segment(records);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    const std::string cut = bytes.substr(0, size);
    ASSERT_FAILS(Segment(cut).find({1, 0}, "key"), size < 24 ? "segment" : "cut short");
  }
}

TEST(a_hosts_own_command_follows_what_the_root_has_changed) {
  const OwnCommand command{
      {{.argv = {"/a/x.py", "0"}, .env = {"D=0"}}, {.argv = {"b"}, .env = {"D=0"}}},
      {{.argv = {"-u", "/a/x.py", "1"}, .env = {"D=1", "E=1"}},
       {.argv = {"b"}, .env = {"D=2"}, .directory = "/b"}}};
  JobSpec job{.programs = {{.argv = {"./x.py", "0"}, .env = {"D=0", "THREADS=2"}}}};
  const Program main = command.applied_to(job).programs.at(0);
  ASSERT_TEXT(join(main.argv, " "), "-u ./x.py 1");
  ASSERT_TEXT(join(main.env, " "), "D=1 E=1 THREADS=2");

  job.parent = job.origin = 1;
  job.programs = {{.argv = {"child", "0"}, .env = {"D=0", "ASKED=1"}, .directory = "sub"},
                  {.directory = "/"}};
  const Program spawned = command.applied_to(job).programs.at(0);
  ASSERT_TEXT(join(spawned.argv, " "), "child 0");
  ASSERT_TEXT(join(spawned.env, " "), "D=2 ASKED=1");
  ASSERT_TEXT(spawned.directory, "/b/sub");
  ASSERT_TEXT(command.applied_to(job).programs.at(1).directory, "/");
}

TEST(job_ids_name_one_job_of_one_tree) {
  ASSERT_TEXT(job_id("ab", 1), "ab");
  ck_assert(job_number("ab", "ab") == 1 && job_number("ab", job_id("ab", 12)) == 12);
  for (const char* other : {"abc", "a", "ab.", "ab.x", "cd.2"}) {
    ck_assert(job_number("ab", other) == 0);
  }
}

TEST(a_connection_gives_its_last_frames_after_the_peer_has_gone) {
  auto [ours, theirs] = make_socket_pair();
  FrameConnection connection(std::move(ours));
  ck_assert(!connection.receive(0) && !connection.closed());
  write_all(theirs.get(), frame_of(Unpublish{"last words"}));
  theirs.reset();
  connection.send(Finalize{});
  ASSERT_TEXT(connection.receive()->as<Unpublish>().name, "last words");
  ck_assert(!connection.receive() && connection.closed());
}
