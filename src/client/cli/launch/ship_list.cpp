#include "client/cli/launch/ship_list.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <span>

#include "client/cli/launch/scripts.h"
#include "client/cli/tree/working_directory.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

using EntryType = wire::ArchiveEntry::Type;

// Without ".", empty parts, or ".." anywhere but at the start of a relative path. It goes by the
// text alone, and drops the first '/' of an absolute path.
std::string tidy_path(std::string_view path) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(path, '/')) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != "." && (part != ".." || !path.starts_with('/'))) {
      parts.emplace_back(part);
    }
  }
  return join(parts, "/");
}

// The way from `folder` to `path`, if that is the folder or lies in it. Both are tidy.
std::optional<std::string> way_inside(const std::string& folder, const std::string& path) {
  if (path == ".." || path.starts_with("../")) return std::nullopt;
  if (folder.empty()) return path;
  if (path == folder) return "";
  if (path.starts_with(folder + '/')) return path.substr(folder.size() + 1);
  return std::nullopt;
}

std::string folder_part(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}

struct stat facts_of_source(const std::string& path, int (*look)(const char*, struct stat*)) {
  struct stat facts {};
  if (look(path.c_str(), &facts) != 0) fail_errno(fmt::format("cannot ship '{}'", printable(path)));
  return facts;
}

// A listing that breaks off must not pass for a whole one.
std::vector<std::string> names_in_source(const std::string& folder) {
  dirent** entries = nullptr;
  const int count = scandir(folder.c_str(), &entries, nullptr, nullptr);
  if (count < 0) fail_errno(fmt::format("cannot ship '{}'", printable(folder)));
  std::vector<std::string> names;
  for (dirent* entry : std::span(entries, count)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    free(entry);
  }
  free(entries);
  return names;
}

}  // namespace

ShipList::ShipList(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) add_path(path);
  for (auto& [name, item] : items_) {
    if (item.entry.type == EntryType::link) settle_link(item);
  }
}

std::string ShipList::stamp_of(const struct stat& facts) {
  if (S_ISDIR(facts.st_mode)) return fmt::format("{} {}", facts.st_dev, facts.st_ino);
  return fmt::format("{} {} {} {}.{}", facts.st_dev, facts.st_ino, facts.st_size,
                     facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

// What lies in the working directory keeps its path from there. Anything else goes by its last
// name.
void ShipList::add_path(const std::string& path) {
  const struct stat facts = facts_of_source(path, stat);
  if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
    fail("cannot ship '{}': it is neither a file nor a folder", printable(path));
  const std::string whole = tidy_path(absolute_path(path));
  if (whole.empty()) fail("cannot ship '{}': it is the whole file system", printable(path));
  const std::string name =
      way_inside(tidy_path(working_directory()), whole).value_or(std::string(base_name(whole)));
  names_[whole] = name;
  for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    const std::string folder = name.substr(0, end);
    add_item(folder, folder, facts_of_source(folder, stat));
  }
  add_tree(path, name, facts);
}

void ShipList::add_tree(const std::string& source, const std::string& name,
                        const struct stat& facts) {
  if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode) && !S_ISLNK(facts.st_mode))
    return left_out_.push_back(printable(source));
  if (!S_ISLNK(facts.st_mode) && access(source.c_str(), R_OK) != 0)
    fail_errno(fmt::format("cannot ship '{}'", printable(source)));
  if (!name.empty()) add_item(source, name, facts);
  if (!S_ISDIR(facts.st_mode)) return;
  for (const std::string& entry : names_in_source(source)) {
    const std::string inner =
        fmt::format("{}{}{}", source, source.ends_with('/') ? "" : "/", entry);
    add_tree(inner, name.empty() ? entry : fmt::format("{}/{}", name, entry),
             facts_of_source(inner, lstat));
  }
}

void ShipList::add_item(const std::string& source, const std::string& name,
                        const struct stat& facts) {
  const EntryType type = S_ISREG(facts.st_mode)   ? EntryType::file
                         : S_ISDIR(facts.st_mode) ? EntryType::folder
                                                  : EntryType::link;
  const auto size = static_cast<std::uint64_t>(type == EntryType::file ? facts.st_size : 0);
  const Item item{
      {name, type, facts.st_mode & 0777, size, facts.st_mtime}, source, stamp_of(facts)};
  Item& listed = items_.emplace(name, item).first->second;
  if (items_.size() > wire::ArchiveEntry::kMost)
    fail("cannot ship more than {} files; pack them with tar first", wire::ArchiveEntry::kMost);
  if (listed.stamp == item.stamp) return;
  // A link that was named is followed, and that holds even if its folder is shipped too.
  const auto leads_to = [](const Item& link, const Item& other) {
    struct stat target {};
    return stat(link.source.c_str(), &target) == 0 && stamp_of(target) == other.stamp;
  };
  if (leads_to(item, listed)) return;
  if (!leads_to(listed, item)) {
    fail("cannot ship both '{}' and '{}': each copy would be called '{}'", printable(listed.source),
         printable(source), printable(name));
  }
  listed = item;
}

// A link to what is shipped leads to the copy. Any other must mean on a host what it would mean
// there without --ship.
void ShipList::settle_link(Item& link) const {
  char buffer[PATH_MAX];
  const ssize_t length = readlink(link.source.c_str(), buffer, sizeof buffer);
  if (length <= 0) fail_errno(fmt::format("cannot ship '{}'", printable(link.source)));
  std::string& target = link.entry.target.assign(buffer, length);
  if (!target.starts_with('/')) {
    if (has_copy(folder_part(link.entry.path) + target)) return;
    target = absolute_path(folder_part(link.source) + target);
  }
  for (const auto& [given, name] : names_) {
    const auto rest = way_inside(given, tidy_path(target));
    if (!rest) continue;
    target = "./";
    for (const char letter : link.entry.path) target += letter == '/' ? "../" : "";
    target += tidy_path(fmt::format("./{}/{}", name, *rest));
    return;
  }
}

bool ShipList::has_copy(const std::string& word) const {
  const std::string name = tidy_path(word);
  return !word.starts_with('/') && std::ranges::any_of(names_, [&](const auto& given) {
    return way_inside(given.second, name).has_value();
  });
}

void ShipList::aim_at_copies(wire::Program& program) const {
  const std::string directory = tidy_path(program.directory);
  if (program.directory.starts_with('/') || !way_inside("", directory))
    fail("with --ship the ranks run among the copies, so --wdir must be a relative path in there");
  std::string way_up = directory.empty() ? "./" : "";
  for (const std::string_view part : split(directory, '/')) way_up += part.empty() ? "" : "../";
  const std::vector<std::string> scripts = read_scripts(program).paths;
  for (std::string& word : program.argv) {
    const std::string path = word.starts_with('/') ? word : fmt::format("./{}/{}", directory, word);
    if (!word.starts_with('/') && way_inside("", tidy_path(path))) continue;
    const std::string whole = tidy_path(absolute_path(path));
    for (const auto& [given, name] : names_) {
      const auto rest = way_inside(given, whole);
      if (!rest) continue;
      // An absolute path into a shipped folder may name a result that an earlier run left there.
      const bool is_run = &word == program.argv.data() || std::ranges::count(scripts, word) > 0;
      if (word.starts_with('/') && !rest->empty() && !is_run) continue;
      // What is not there yet is where results are to go, and folders are often meant so too.
      const auto copy = items_.find(tidy_path(fmt::format("./{}/{}", name, *rest)));
      if (copy == items_.end() || (copy->second.entry.type == EntryType::folder && !rest->empty()))
        continue;
      word = way_up + copy->first;
      break;
    }
  }
}

}  // namespace convene
