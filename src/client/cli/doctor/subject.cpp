#include "client/cli/doctor/subject.h"

#include <unistd.h>

#include <algorithm>

#include "client/cli/launch/scripts.h"
#include "client/cli/launch/ship_list.h"
#include "client/cli/tree/working_directory.h"
#include "common/base/text.h"

namespace convene::doctor {
namespace {

constexpr std::size_t kMostFiles = 200;  // they are all on one command line

std::string directory_of(const wire::Program& program) {
  return program.directory.empty() ? working_directory() : absolute_path(program.directory);
}

// It must also pass through any login shell, and csh takes no '!' or line end even in quotes.
bool may_name_a_file(const std::string& word) {
  return !word.empty() && word.size() < 256 && word.find_first_of("!\n") == std::string::npos;
}

// The program's scripts, with the project's modules that they import, and then its arguments.
std::vector<Subject::File> files_of(const wire::Program& program) {
  std::vector<Subject::File> files;
  const auto add = [&](std::string path, bool is_script) {
    while (path.starts_with("./")) path.erase(0, 2);
    const bool is_new = std::ranges::count(files, path, &Subject::File::path) == 0;
    if (is_new && may_name_a_file(path) && files.size() < kMostFiles)
      files.push_back({std::move(path), is_script});
  };
  const std::string prefix = program.directory.empty() ? "./" : program.directory + '/';
  for (const std::string& path : read_scripts(program).paths) {
    const bool is_below = path.starts_with(prefix);
    add(is_below ? path.substr(prefix.size()) : path, true);
  }
  if (program.argv[0].find('/') != std::string::npos) add(program.argv[0], false);
  for (const std::string& word : std::span(program.argv).subspan(1)) {
    add(word.starts_with('-') ? word.substr(std::min(word.find('='), word.size() - 1) + 1) : word,
        false);
  }
  return files;
}

bool will_be_shipped(const ShipList& list, const wire::Program& program, const std::string& path) {
  wire::Program aimed = program;
  if (std::ranges::count(aimed.argv, path) == 0) aimed.argv = {path};
  const std::string& word = *std::ranges::find(aimed.argv, path);
  list.aim_at_copies(aimed);
  return !word.starts_with('/') && list.has_copy(fmt::format("./{}/{}", program.directory, word));
}

// Among the copies, a relative path finds only what has been shipped.
void apply_shipping(const ShipList& list, const wire::Program& program, Subject& subject) {
  const std::string directory = std::exchange(subject.directory, "");
  const auto is_here = [&](const std::string& path) {
    return path.starts_with('/') ||
           access(fmt::format("{}/{}", directory, path).c_str(), F_OK) == 0;
  };
  for (Subject::File& file : std::exchange(subject.files, {})) {
    if (will_be_shipped(list, program, file.path) || file.path == ".") continue;
    const bool is_needed = file.is_script || subject.program == "./" + file.path;
    if (file.path.starts_with('/')) {
      subject.files.push_back(std::move(file));
    } else if (is_needed || is_here(file.path)) {
      subject.findings.push_back({is_needed ? Verdict::problem : Verdict::warning, "ship",
                                  printable(file.path) + " will not be among the copies",
                                  "add --ship " + shell_quote(printable(file.path))});
    }
  }
  const bool is_shipped =
      will_be_shipped(list, program, subject.program) && is_here(subject.program);
  if (is_shipped) {
    subject.findings.push_back(
        {Verdict::note, "ship",
         printable(subject.program) + " is shipped, so its libraries were not looked for"});
  }
  if (is_shipped ||
      (!subject.program.starts_with('/') && base_name(subject.program) != subject.program))
    subject.program.clear();
}

}  // namespace

std::vector<Subject> subjects_of(const RunOptions& options) {
  if (options.job.programs.empty()) return {{working_directory()}};
  const ShipList list(options.shipped);
  std::vector<Subject> subjects;
  for (const wire::Program& program : options.job.programs) {
    subjects.push_back({directory_of(program), program.argv[0], files_of(program)});
    if (!options.shipped.empty()) apply_shipping(list, program, subjects.back());
  }
  return subjects;
}

}  // namespace convene::doctor
