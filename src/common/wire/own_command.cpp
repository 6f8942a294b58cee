#include "common/wire/own_command.h"

#include <algorithm>
#include <optional>

namespace convene::wire {
namespace {

using Words = std::vector<std::string>;

bool begins_with(const Words& words, const Words& start) {
  return std::ranges::mismatch(words, start).in2 == start.end();
}

// `words`, with each one of `before` replaced by the one in its place in `after`.
Words changed_alike(Words words, const Words& before, const Words& after) {
  for (std::string& word : words) {
    const auto place = std::ranges::find(before, word);
    if (place != before.end() && before.size() == after.size())
      word = after[place - before.begin()];
  }
  return words;
}

// A spawned program's variables begin with its parent's.
std::optional<std::size_t> ancestor_of(const Program& spawned, const std::vector<Program>& roots) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    if (begins_with(spawned.env, roots[i].env) &&
        (!best || roots[i].env.size() > roots[*best].env.size()))
      best = i;
  }
  return best;
}

}  // namespace

JobSpec OwnCommand::applied_to(JobSpec job) const {
  const bool is_spawned = job.parent != 0;
  if (roots.size() != own.size() || (!is_spawned && job.programs.size() != own.size())) return job;
  for (std::size_t i = 0; i < job.programs.size(); ++i) {
    Program& program = job.programs[i];
    const std::optional<std::size_t> origin = is_spawned ? ancestor_of(program, roots) : i;
    if (!origin) continue;
    const Program& theirs = roots[*origin];
    const Program& ours = own[*origin];
    if (!is_spawned) program.argv = changed_alike(ours.argv, theirs.argv, program.argv);
    const Words added(std::ranges::mismatch(program.env, theirs.env).in1, program.env.end());
    program.env = ours.env;
    program.env.insert(program.env.end(), added.begin(), added.end());
  }
  return job;
}

}  // namespace convene::wire
