#include "client/cli/launch/torch_script.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

constexpr std::size_t kMostScripts = 16;

bool is_script_name(std::string_view word) {
  return word.ends_with(".py") || word.ends_with(".sh");
}

// Nothing but a plain file, since reading a pipe would take its contents from the ranks.
std::string script_text(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return read_file(path, limits::kMiB).value_or("");
}

// The command, the scripts that it names, and those that they name in turn.
std::string source_of(const wire::Program& program) {
  std::string text = join(program.argv, "\n") + '\n';
  std::set<std::string> scripts;
  for (std::size_t start = 0; start < text.size() && scripts.size() < kMostScripts;) {
    const std::size_t end = std::min(text.find_first_of(" \t\r\n\"';()", start), text.size());
    const std::string word = text.substr(start, end - start);
    start = end + 1;
    if (!is_script_name(word) || !scripts.insert(word).second) continue;
    const bool as_is = word.starts_with('/') || program.directory.empty();
    text += script_text(as_is ? word : program.directory + '/' + word) + '\n';
  }
  return text;
}

bool arranges_own_meeting(std::string source) {
  std::erase_if(source, [](char c) { return std::string_view(" \t\"'{]").find(c) != SIZE_MAX; });
  // What is left of os.environ["MASTER_PORT"] = ..., of "${MASTER_PORT}", and so on.
  constexpr std::string_view kSigns[] = {
      "MASTER_PORT=", "MASTER_ADDR=", "MASTER_PORT:", "$MASTER_PORT", "tcp://", "jax.distributed"};
  return std::ranges::any_of(kSigns, [&](auto sign) { return source.find(sign) != SIZE_MAX; });
}

// These start ranks of their own, and give them a port of their own.
bool is_another_launcher(const wire::Program& program) {
  return std::ranges::any_of(program.argv, [](const std::string& word) {
    return base_name(word) == "deepspeed" || base_name(word) == "accelerate";
  });
}

}  // namespace

TorchUse look_for_torch(const std::vector<wire::Program>& programs) {
  TorchUse use;
  for (const wire::Program& program : programs) {
    const std::string source = source_of(program);
    use.mentions_torch |= source.find("torch") != std::string::npos;
    use.arranges_own_meeting |= arranges_own_meeting(source) || is_another_launcher(program);
  }
  return use;
}

}  // namespace convene
