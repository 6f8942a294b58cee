#include "fuzz.h"
#include "hosts.h"

void fuzz(std::string_view input) {
  convene::fuzzing::check_hosts([&](convene::HostList& list) { list.add_list(input); });
}
