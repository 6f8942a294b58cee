// convene-manual DIR: writes the manual pages and the completion table into DIR, which holds
// convened's help already. It runs during the build, and is not installed.
#include <cstdio>

#include "client/cli/dispatch.h"
#include "client/display/console.h"
#include "client/manual/manual.h"
#include "common/base/error.h"
#include "common/os/text_file.h"

namespace convene::manual {
namespace {

void write_file(const std::string& path, const std::string& text) {
  FILE* file = fopen(path.c_str(), "we");
  if (file == nullptr || fputs(text.c_str(), file) < 0 || fclose(file) != 0) {
    fail("cannot write {}", path);
  }
}

void write_all_to(const std::string& directory) {
  write_file(directory + "/convene.1", overview_page());
  for (const Command* command : all_commands()) {
    write_file(directory + '/' + page_name(*command) + ".1", command_page(*command));
  }
  write_file(directory + "/convened.1",
             daemon_page(read_text_file(directory + "/convened.help", "help")));
  write_file(directory + "/table", completion_table());
}

}  // namespace
}  // namespace convene::manual

int main(int argc, char** argv) {
  try {
    if (argc != 2) convene::fail("usage: convene-manual DIR");
    convene::manual::write_all_to(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    convene::say(error.what());
    return 1;
  }
}
