#include <vector>

#include "client/cli/dispatch.h"
#include "client/cli/first_process.h"
#include "client/display/console.h"
#include "common/os/fd.h"
#include "common/wire/job.h"

int main(int argc, char** argv) {
  try {
    convene::leave_init_behind();
    convene::occupy_standard_descriptors();
    std::vector<std::string> words(argv, argv + argc);
    if (words.empty()) words.emplace_back("convene");
    return convene::dispatch(words);
  } catch (const std::exception& error) {
    convene::say(error.what());
    return convene::wire::kOwnFailureStatus;
  }
}
