#include "client/cli/run_options.h"
#include "common/base/error.h"

namespace convene {

int run_job(const RunOptions&) {
  fail("this build cannot launch jobs");
}

}  // namespace convene
