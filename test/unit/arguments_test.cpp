#include "client/cli/options/arguments.h"

#include "client/display/console.h"
#include "common/base/text.h"
#include "unit.h"

namespace convene {
namespace {

constexpr Option kOptions[] = {
    {"-n", "N"}, {"-H, --hosts", "LIST"}, {"--label"}, {"--mode", "fast|safe"}, {"--grace", "S"}};
constexpr OptionGroup kGroups[] = {{"", kOptions}};
constexpr Command kQuery{.name = "query", .groups = kGroups, .max_operands = 2};
constexpr Command kStart{.name = "start", .groups = kGroups, .style = Operands::end_options};

Arguments parse(const Command& command, std::string_view line) {
  return {command, split_words(line)};
}

TEST(a_value_may_be_joined_to_its_option) {
  const Arguments arguments = parse(kQuery, "-n4 --hosts=a=b -H c -Hd --hosts -e");
  ck_assert_uint_eq(arguments.number("-n"), 4);
  ASSERT_TEXT(join(arguments.all("--hosts"), " "), "a=b c d -e");
  ASSERT_TEXT(arguments.text("-H"), "-e");
}

TEST(options_end_where_the_command_says) {
  ASSERT_TEXT(join(parse(kQuery, "a --label -- --b").operands(), " "), "a --b");
  ASSERT_TEXT(join(parse(kStart, "-n 1 app --label -- x").operands(), " "), "app --label -- x");
  ck_assert(!parse(kStart, "app --label").has("--label"));
}

TEST(mistakes_name_the_option) {
  ASSERT_FAILS(parse(kQuery, "--host a"), "did you mean --hosts?");
  ASSERT_FAILS(parse(kQuery, "-label"), "did you mean --label?");
  ASSERT_FAILS(parse(kQuery, "--n 2"), "did you mean -n?");
  ASSERT_FAILS(parse(kQuery, "--unrelated"), "--unrelated\n");
  ASSERT_FAILS(parse(kQuery, "--mode fsat").choice("--mode"), "did you mean fast?");
  ASSERT_FAILS(parse(kQuery, "-n -1").number("-n"), "not '-1'");
  ASSERT_FAILS(parse(kQuery, "--hosts=").text("--hosts"), "empty");
}

TEST(durations) {
  const std::pair<const char*, Millis> good[] = {{"0", 0},     {"1.5", 1500},   {".0001", 1},
                                                 {"20ms", 20}, {"10m", 600000}, {"2h", 7200000}};
  for (const auto& [text, millis] : good)
    ck_assert_int_eq(parse_duration(text).value_or(-1), millis);
  for (const char* text : {"", ".", "-1", "1.2.3", "1e3", "nan", "5x", "99999999999999999999"}) {
    ck_assert_msg(!parse_duration(text), "%s", text);
  }
  ASSERT_TEXT(seconds_text(10000) + seconds_text(1050) + seconds_text(500), "10 s1.05 s0.5 s");
}

}  // namespace
}  // namespace convene
