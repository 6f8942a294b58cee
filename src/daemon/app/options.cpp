#include "daemon/app/options.h"

#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace convene::app {
namespace {

void set_log_level(std::string_view name) {
  const auto level = parse_log_level(name);
  if (!level) fail("the log level must be error, warn, info or debug, not '{}'", printable(name));
  log_level = *level;
}

}  // namespace

const char* const kUsage =
    "usage: convened --root | --join [OPTION...]\n"
    "\n"
    "The per-host daemon of convene. `convene run` and `convene up` start it for you.\n"
    "\n"
    "  --root             lead a new tree; standard input is a socket to its launcher\n"
    "  --join             join a tree; standard input holds its bootstrap line\n"
    "  --name NAME        this host's name in the tree, if the line does not say which it is\n"
    "  --bootstrap FILE   take that line from this private file instead, and remove the file\n"
    "  --chdir DIR        work in this directory\n"
    "  --tmpdir DIR       where the run directory goes (CONVENE_TMPDIR)\n"
    "  --log-level LEVEL  error, warn, info or debug, on standard error (CONVENE_LOG)\n"
    "  --version, --help\n";

Options parse_options(std::span<char*> words) {
  Options options;
  if (const char* level = getenv("CONVENE_LOG"); level != nullptr && *level != '\0') {
    set_log_level(level);
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const auto value = [&] {
      if (++i == words.size()) fail("{} needs a value", word);
      return words[i];
    };
    if (word == "--root" || word == "--join") {
      options.mode = word == "--root" ? Options::Mode::root : Options::Mode::join;
    } else if (word == "--help" || word == "--version") {
      options.mode = word == "--help" ? Options::Mode::help : Options::Mode::version;
    } else if (word == "--name") {
      options.name = value();
    } else if (word == "--send") {
      options.mode = Options::Mode::send;
    } else if (word == "--bootstrap") {
      options.bootstrap_file = value();
    } else if (word == "--expect") {
      options.expected_version = value();
    } else if (word == "--copy-of") {
      options.copy_of = value();
    } else if (word == "--chdir") {
      if (chdir(value()) != 0) fail_errno("cannot enter " + printable(words[i]));
    } else if (word == "--tmpdir") {
      setenv("CONVENE_TMPDIR", value(), 1);
    } else if (word == "--log-level") {
      set_log_level(value());
    } else {
      fail("there is no option '{}'; see convened --help", printable(word));
    }
  }
  if (options.mode == Options::Mode::unknown) fail("give --root or --join; see convened --help");
  return options;
}

}  // namespace convene::app
