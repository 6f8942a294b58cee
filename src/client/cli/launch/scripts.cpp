#include "client/cli/launch/scripts.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

constexpr std::size_t kMostLookups = 1000;
constexpr std::size_t kMostScriptBytes = 2 * limits::kMiB;

std::vector<std::string_view> words_of_script(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(" \t\r\n\"';(),", start), text.size());
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

std::string without_comment_lines(std::string_view text) {
  std::string rest;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).starts_with('#')) rest.append(line).push_back('\n');
  }
  return rest;
}

// "from a import b, c" gives a.b and a.c, since either may be a module.
std::vector<std::string> imports_of(std::string text) {
  std::ranges::replace(text, ';', '\n');
  std::vector<std::string> modules;
  std::string package;
  bool goes_on = false;
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string_view> words = words_of_script(line.substr(0, line.find('#')));
    if (!goes_on) {
      const bool is_from = words.size() > 2 && words[0] == "from" && words[2] == "import";
      if (!is_from && (words.empty() || words[0] != "import")) continue;
      package = is_from ? words[1] : "";
      if (is_from && !package.ends_with('.')) package += '.';
      words.erase(words.begin(), words.begin() + (is_from ? 3 : 1));
    }
    for (const std::string_view name : words) modules.push_back(package + std::string(name));
    goes_on = (goes_on || line.find('(') != std::string_view::npos) &&
              line.find(')') == std::string_view::npos;
  }
  return modules;
}

class ScriptReader {
 public:
  explicit ScriptReader(const wire::Program& program)
      : directory_(program.directory.empty() ? "." : program.directory), roots_{directory_} {
    const char* inherited = getenv("PYTHONPATH");
    const std::string_view path =
        find_variable(program.env, "PYTHONPATH").value_or(inherited != nullptr ? inherited : "");
    for (const std::string_view root : split(path, ':')) {
      if (!root.empty() && !root.ends_with("-packages")) roots_.push_back(resolve(root));
    }
    add({join(program.argv, "\n") + '\n', directory_});
    if (program.argv[0].find('/') != std::string::npos) read_wrapper(program.argv[0]);
  }

  Scripts read_all() {
    for (; !pending_.empty() && scripts_.is_whole; pending_.pop_front()) follow(pending_.front());
    return std::move(scripts_);
  }

 private:
  struct Source {
    std::string text;
    std::string directory;
    bool is_python = false;
  };

  void follow(const Source& source) {
    std::string_view before;
    for (const std::string_view word : words_of_script(source.text)) {
      const bool is_run = before == "sh" || before == "bash" || before == "source";
      if (word.ends_with(".py") || word.ends_with(".sh") || (is_run && word[0] != '-')) {
        read_script(word);
      } else if (word.starts_with("./")) {
        read_wrapper(word);
      } else if (before == "-m") {
        read_import(std::string(word) + ".__main__", source);
      }
      if (!source.is_python && before != "import") scripts_.commands.emplace(base_name(word));
      before = word;
    }
    for (const std::string& module : imports_of(source.text)) read_import(module, source);
  }

  // Any other file may be a program or its data.
  void read_wrapper(std::string_view name) {
    const std::string path = resolve(name);
    if (S_ISREG(look_up(path).mode) && read_file(path, 2) == "#!") read_script(name);
  }

  // Python looks for modules beside the script.
  void read_script(std::string_view name) {
    const std::string path = resolve(name);
    const std::string folder = path.substr(0, path.rfind('/'));
    if (read(path) && std::ranges::count(roots_, folder) == 0) roots_.push_back(folder);
  }

  void read_import(std::string_view module, const Source& importer) {
    if (!module.starts_with('.')) {
      for (const std::string& root : roots_) read_module(root, module);
      return;
    }
    std::string folder = importer.directory;
    for (module.remove_prefix(1); module.starts_with('.'); module.remove_prefix(1)) folder += "/..";
    read_module(folder, module);
  }

  void read_module(std::string path, std::string_view module) {
    for (const std::string_view part : split(module, '.')) {
      path.append("/").append(part);
      if (part.empty() || read(path + ".py") || !S_ISDIR(look_up(path).mode)) return;
      read(path + "/__init__.py");
    }
  }

  // Only plain files, since reading a pipe would take its contents from the ranks.
  bool read(const std::string& path) {
    const File file = look_up(path);
    if (!S_ISREG(file.mode)) return false;
    if (!read_.emplace(file.identity).second) return true;
    scripts_.paths.push_back(path);
    add({without_comment_lines(read_file(path, kMostScriptBytes).value_or("")),
         path.substr(0, path.rfind('/')), path.ends_with(".py")});
    return true;
  }

  void add(Source source) {
    scripts_.text += source.text;
    scripts_.is_whole &= scripts_.text.size() < kMostScriptBytes;
    pending_.push_back(std::move(source));
  }

  struct File {
    mode_t mode = 0;
    std::pair<dev_t, ino_t> identity;
  };

  File look_up(const std::string& path) {
    scripts_.is_whole &= files_.size() < kMostLookups;
    if (!scripts_.is_whole) return {};
    const auto [place, is_new] = files_.try_emplace(path);
    if (struct stat facts{}; is_new && stat(path.c_str(), &facts) == 0) {
      place->second = {facts.st_mode, {facts.st_dev, facts.st_ino}};
    }
    return place->second;
  }

  std::string resolve(std::string_view path) const {
    return (path.starts_with('/') ? "" : directory_ + '/') + std::string(path);
  }

  const std::string directory_;
  std::vector<std::string> roots_;  // where Python would look for a module
  std::map<std::string, File> files_;
  std::set<std::pair<dev_t, ino_t>> read_;
  std::deque<Source> pending_;
  Scripts scripts_;
};

}  // namespace

Scripts read_scripts(const wire::Program& program) {
  return ScriptReader(program).read_all();
}

}  // namespace convene
