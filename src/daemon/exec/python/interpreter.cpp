#include "daemon/exec/python/interpreter.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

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

// The command in a "#!" line, without an `env` before it.
std::vector<std::string> words_of_first_line(std::string start) {
  start = start.substr(2, start.find('\n') - 2);
  std::replace(start.begin(), start.end(), '\t', ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(start, ' ')) {
    const bool is_env = words.empty() && (base_name(word) == "env" || word == "-S");
    if (!word.empty() && !is_env) words.emplace_back(word);
  }
  return words;
}

void check_flags(const std::vector<std::string>& argv) {
  for (std::size_t i = 1; i < argv.size(); ++i) {
    const std::string& word = argv[i];
    if (word == "--check-hash-based-pycs") {
      ++i;
      continue;
    }
    if (!word.starts_with('-') || word == "-" || word.starts_with("--")) return;
    const std::size_t at = word.find_first_of("EIScmWX");
    if (at == SIZE_MAX) continue;
    if (word[at] == 'c' || word[at] == 'm') return;
    if (word[at] != 'W' && word[at] != 'X')
      fail("with its flag -{}, Python does not load the code that forks the ranks", word[at]);
    if (at + 1 == word.size()) ++i;  // the value is the next word
  }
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
