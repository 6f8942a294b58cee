#pragma once

#include "common/base/error.h"
#include "common/base/ids.h"

namespace convene::client {

// An error with the status that the C call returns for it.
class Failure : public Error {
 public:
  Failure(Status status, const std::string& message) : Error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <class... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(status, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace convene::client
