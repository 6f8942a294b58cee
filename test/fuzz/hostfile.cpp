#include "common/os/text_file.h"
#include "fuzz.h"
#include "hosts.h"

void fuzz(std::string_view input) {
  convene::fuzzing::check_hosts([&](convene::HostList& list) {
    list.add_file_text(convene::clean_text(std::string(input)), "hostfile");
  });
}
