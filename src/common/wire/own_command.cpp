#include "common/wire/own_command.h"

#include <algorithm>

namespace convene::wire {
namespace {

using Words = std::vector<std::string>;

// `words`, with each one of `before` replaced by the one in its place in `after`.
Words changed_alike(Words words, const Words& before, const Words& after) {
  for (std::string& word : words) {
    const auto place = std::ranges::find(before, word);
    if (place != before.end() && before.size() == after.size())
      word = after[place - before.begin()];
  }
  return words;
}

// The root only appends to these lists, and a spawn appends its own to its parent's.
Words with_other_start(const Words& words, const Words& start, Words other) {
  other.insert(other.end(), std::ranges::mismatch(words, start).in1, words.end());
  return other;
}

// A spawn's relative directory has been appended to its parent's, which was `from`.
std::string moved(const std::string& directory, const std::string& from, const std::string& to) {
  const std::string start = from.empty() ? "" : from + '/';
  if (!directory.starts_with(start) || (start.empty() && directory.starts_with('/')))
    return directory;
  return (to.empty() ? "" : to + '/') + directory.substr(start.size());
}

}  // namespace

JobSpec OwnCommand::applied_to(JobSpec job) const {
  const bool is_spawned = job.parent != 0;
  for (std::size_t i = 0; i < job.programs.size(); ++i) {
    Program& program = job.programs[i];
    const std::size_t origin = is_spawned ? job.origin : i;
    if (origin >= std::min(roots.size(), own.size())) break;
    const Program& theirs = roots[origin];
    const Program& ours = own[origin];
    if (!is_spawned) program.argv = changed_alike(ours.argv, theirs.argv, program.argv);
    program.env = with_other_start(program.env, theirs.env, ours.env);
    program.unset = with_other_start(program.unset, theirs.unset, ours.unset);
    if (job.shipment.id != 0) continue;  // the copies are laid out as at the root
    program.directory =
        is_spawned ? moved(program.directory, theirs.directory, ours.directory) : ours.directory;
  }
  return job;
}

}  // namespace convene::wire
