#pragma once

#include <convene/fabric.h>

#include "common/base/error.h"

namespace convene::fabric {

// An error with a status of the C interface.
class Failure : public Error {
 public:
  template <class... Args>
  Failure(int status, fmt::format_string<Args...> format, Args&&... args)
      : Error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}
  // Copies cross threads, so they do not share their text under the base class's count, which
  // ThreadSanitizer cannot see.
  Failure(const Failure& other) : Error(other.what()), status_(other.status_) {}
  Failure(Failure&&) = default;
  Failure& operator=(Failure&&) = default;
  Failure& operator=(const Failure& other) { return *this = Failure(other); }

  int status() const { return status_; }

 private:
  int status_;
};

// The exception being handled, as a Failure; a foreign one gets `status`.
Failure current_failure(int status = CONVENE_ERR_SYSTEM);

// Stores the text for convene_fabric_last_error, and returns the status.
int remember(const Failure& failure);
const char* last_error();

}  // namespace convene::fabric
