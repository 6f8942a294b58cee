#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>

namespace convene {

// A failure whose text is fit to show a user: what happened, where, and what to do next.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// strerror, plus the limit to raise when the number means that one was reached.
std::string describe_errno(int number);

// Throws "WHAT: <describe_errno(errno)>".
[[noreturn]] void fail_errno(std::string_view what);

}  // namespace convene
