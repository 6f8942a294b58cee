#include "daemon/exec/python/interpreter.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/exec/python/command_line.h"

namespace convene::exec::python {
namespace {

constexpr std::size_t kLongestFirstLine = 256;  // that Linux reads

// "python", "python3.12", "python3.13t"
bool has_name_of_python(std::string_view path) {
  constexpr std::string_view kName = "python";
  const std::string_view name = base_name(path);
  return name.starts_with(kName) &&
         name.find_first_not_of("0123456789.td", kName.size()) == SIZE_MAX;
}

std::string start_of(const std::string& file) {
  return read_file(file, kLongestFirstLine).value_or("");
}

}  // namespace

void require_python(const Command& command, const std::string& file) {
  Command interpreter{.argv = command.argv, .env = command.env, .directory = command.directory};
  std::string start = start_of(file);
  if (start.starts_with("#!")) {
    interpreter.argv = words_of_first_line(start);
    start = interpreter.argv.empty() ? "" : start_of(find_program(interpreter));
  }
  if (!start.starts_with("\177ELF") || !has_name_of_python(interpreter.argv.front())) {
    const bool is_shim = !interpreter.argv.empty() && has_name_of_python(interpreter.argv.front());
    fail("{} is {}", printable(is_shim ? find_program(interpreter) : file),
         is_shim || has_name_of_python(file)
             ? "a wrapper script; name the Python that it starts instead"
             : "neither Python nor a script with Python in its #! line");
  }
  check_flags(interpreter.argv);
}

}  // namespace convene::exec::python
