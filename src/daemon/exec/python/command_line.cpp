#include "daemon/exec/python/command_line.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::exec::python {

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

}  // namespace convene::exec::python
