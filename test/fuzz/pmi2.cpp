#include <fmt/core.h>

#include "common/base/text.h"
#include "fuzz.h"
#include "rig.h"

// If the first byte is odd, each line is a message and gets the right length in front.
void fuzz(std::string_view input) {
  if (input.empty()) return;
  std::string bytes(input);
  if ((input[0] & 1) != 0) {
    bytes.resize(1);
    for (const auto body : convene::split(input.substr(1), '\n')) {
      bytes += fmt::format("{:<6}{}", body.size(), body);
    }
  }
  convene::fuzzing::Rig rig;
  rig.feed(*convene::front::make_pmi_session(rig, {1, 0}), bytes,
           "cmd=init pmi_version=2 pmi_subversion=0\n");
}
