#include "client/cli/streams/line_merger.h"

#include <algorithm>
#include <random>

#include "common/base/text.h"
#include "unit.h"

namespace convene {
namespace {

struct Screen {
  void write(Rank rank, std::string text, bool last = false) {
    const std::size_t size = text.size();
    sent += size;
    merger.add({.source = {{1, rank}},
                .data = Bytes(std::move(text)),
                .credit = {1, 0, size},
                .label = labels ? fmt::format("[{}] ", rank) : "",
                .last = last});
  }
  std::size_t take_credits() {
    for (const wire::OutputTaken& credit : merger.take_credits()) credited += credit.bytes;
    return credited;
  }

  bool labels = false;
  std::string shown;
  std::size_t sent = 0;
  std::size_t credited = 0;
  LineMerger merger{[this](const Piece& piece) {
    shown += piece.data.view();
    credited += piece.credit.bytes;
  }};
};

TEST(others_wait_for_an_open_line) {
  Screen screen;
  screen.write(0, "be");
  screen.write(1, "other\n");
  ASSERT_TEXT(screen.shown, "be");
  ck_assert_uint_eq(screen.take_credits(), screen.sent);
  screen.write(0, "gun\nnext");
  ASSERT_TEXT(screen.shown, "begun\nother\nnext");
}

TEST(a_stream_that_ends_mid_line_gets_a_newline_only_with_labels) {
  for (const bool labels : {false, true}) {
    Screen screen{labels};
    screen.write(0, "a");
    screen.write(1, "b", true);
    screen.write(0, "", true);
    ASSERT_TEXT(screen.shown, labels ? "[0] a\n[1] b\n" : "ab");
  }
}

TEST(many_paused_lines_cost_one_wait_in_all) {
  Screen screen{true};
  for (Rank rank = 0; rank < 3; ++rank) screen.write(rank, "...");
  screen.write(3, "done\n");
  screen.merger.pass_idle_time(LineMerger::kPatience - 1);
  ASSERT_TEXT(screen.shown, "[0] ...");
  screen.merger.pass_idle_time(1);
  ASSERT_TEXT(screen.shown, "[0] ...\n[1] ...\n[2] ...\n[3] done\n");
}

TEST(progress_bars_hold_up_nobody_and_share_a_line) {
  for (const bool labels : {false, true}) {
    Screen screen{labels};
    screen.write(0, "\r10%");
    screen.write(1, "20%\r");
    screen.write(2, "news\n");
    screen.write(0, "\r30%");
    ASSERT_TEXT(screen.shown,
                labels ? "\r[0] 10%\r[1] 20%\r\n[2] news\n\r[0] 30%" : "\r10%\r20%\r\nnews\n\r30%");
  }
}

TEST(lines_that_trickle_cost_one_wait_in_all) {
  Screen screen;
  for (int step = 0; step < 4; ++step) {
    for (Rank rank = 0; rank < 3; ++rank) screen.write(rank, ".");
    if (step == 0) screen.write(3, "news\n");
    ck_assert(screen.shown.find("news") == std::string::npos);
    screen.merger.pass_idle_time(LineMerger::kPatience / 4);
  }
  ck_assert(screen.shown.ends_with("news\n"));
}

TEST(a_long_line_that_keeps_coming_is_not_broken) {
  Screen screen;
  screen.write(0, "a");
  screen.write(1, "news\n");
  for (int step = 0; step < 8; ++step) {
    screen.write(0, std::string(64 * limits::kKiB, 'a'));
    screen.merger.pass_idle_time(LineMerger::kPatience / 2);
  }
  screen.write(0, "a\n");
  ck_assert(screen.shown.ends_with("a\nnews\n"));
}

TEST(an_own_message_starts_a_line) {
  Screen screen;
  screen.write(0, "cut", true);
  screen.merger.add({.data = Bytes(std::string("convene: why\n"))});
  ASSERT_TEXT(screen.shown, "cut\nconvene: why\n");
}

TEST(past_the_bound_held_output_earns_no_credit) {
  Screen screen;
  screen.write(0, "a");
  screen.write(1, std::string(LineMerger::kHeldBytes + 1, '\n'));
  ck_assert_uint_eq(screen.take_credits(), 1);
  screen.write(0, "a");
  ck_assert_uint_eq(screen.take_credits(), 2);
  screen.write(0, "\n");
  ck_assert_uint_eq(screen.take_credits(), screen.sent);
}

TEST(lines_stay_whole_and_in_order_however_they_are_cut) {
  constexpr Rank kRanks = 5;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> written(kRanks);
    for (Rank rank = 0; rank < kRanks; ++rank) {
      for (int line = 0; line < 10; ++line) {
        written[rank] += std::string(random() % 20, static_cast<char>('a' + rank)) + '\n';
      }
    }
    Screen screen{true};
    std::vector<std::string> left = written;
    while (std::ranges::count(left, "") < kRanks) {
      const Rank rank = random() % kRanks;
      const std::size_t length = 1 + random() % 30;
      if (!left[rank].empty()) screen.write(rank, left[rank].substr(0, length));
      left[rank].erase(0, length);
    }
    std::vector<std::string> read(kRanks);
    for (const std::string_view line : split(screen.shown, '\n')) {
      if (!line.empty()) read.at(line[1] - '0') += std::string(line.substr(4)) + '\n';
    }
    ck_assert_msg(read == written, "seed %u", seed);
    ck_assert_uint_eq(screen.take_credits(), screen.sent);
  }
}

}  // namespace
}  // namespace convene
