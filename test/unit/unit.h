// Check, with tests that register themselves. Each file is a suite: CK_RUN_SUITE=rank_set_test
// runs one.
#pragma once

#include <check.h>

#include <string>

namespace convene::unit {

bool add_test(const TTest* test);

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace convene::unit

#define TEST(name)                                                           \
  static void name(int);                                                     \
  static const TTest name##_entry = {#name, name, __FILE__, __LINE__};       \
  static const bool name##_added = ::convene::unit::add_test(&name##_entry); \
  static void name(int)

#define ASSERT_TEXT(actual, expected)                                            \
  do {                                                                           \
    const std::string got(actual), wanted(expected); /* NOLINT(performance-*) */ \
    ck_assert_str_eq(got.c_str(), wanted.c_str());                               \
  } while (false)

#define ASSERT_FAILS(statement, fragment)                                            \
  do {                                                                               \
    const std::string thrown = ::convene::unit::error_of([&] { statement; });        \
    ck_assert_msg(thrown.find(fragment) != std::string::npos, "%s", thrown.c_str()); \
  } while (false)
