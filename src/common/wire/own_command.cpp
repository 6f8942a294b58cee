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
    // The root only appends variables, and a spawn appends its own to its parent's.
    const Words added(std::ranges::mismatch(program.env, theirs.env).in1, program.env.end());
    program.env = ours.env;
    program.env.insert(program.env.end(), added.begin(), added.end());
  }
  return job;
}

}  // namespace convene::wire
