#include "client/fabric/base/failure.h"

namespace convene::fabric {
namespace {
thread_local char latest_error[512];
}  // namespace

Failure current_failure(int status) {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return Failure(status, "out of memory");
  } catch (const std::exception& error) {
    return Failure(status, "{}", error.what());
  } catch (...) {
    return Failure(status, "an exception of unknown type");
  }
}

int remember(const Failure& failure) {
  *fmt::format_to_n(latest_error, sizeof latest_error - 1, "{}", failure.what()).out = '\0';
  return failure.status();
}

const char* last_error() {
  return latest_error;
}

}  // namespace convene::fabric
