#include "common/base/error.h"
#include "daemon/exec/python/command_line.h"
#include "fuzz.h"

void fuzz(std::string_view input) try {
  namespace python = convene::exec::python;
  python::check_flags(python::words_of_first_line("#!" + std::string(input)));
} catch (const convene::Error&) {
  return;  // a flag was refused
}
