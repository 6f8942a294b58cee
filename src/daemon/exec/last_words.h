// What the end of a failed rank's standard error says about why it failed.
#pragma once

#include <string>
#include <string_view>

namespace convene::exec {

struct LastWords {
  std::string quote;  // its exception, or else its last lines; safe to print
  // It has only lost its connection to another rank, whose own failure is the cause.
  bool is_bystander = false;
  bool is_exception = false;
};

LastWords read_last_words(std::string_view errors, bool has_crashed = false);

}  // namespace convene::exec
