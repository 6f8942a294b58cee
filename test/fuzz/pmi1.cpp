#include "fuzz.h"
#include "rig.h"

void fuzz(std::string_view input) {
  convene::fuzzing::Rig rig;
  rig.feed(*convene::front::make_pmi_session(rig, {1, 0}), input);
}
