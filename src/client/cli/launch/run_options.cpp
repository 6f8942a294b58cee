#include "client/cli/launch/run_options.h"

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

void check_variable_name(std::string_view option, std::string_view name) {
  if (name.empty() || name.find('=') != std::string_view::npos) {
    fail("{} needs the name of a variable, not '{}'", option, printable(name));
  }
}

}  // namespace

void read_input_mode(const std::string& reader, wire::JobSpec& job) {
  if (reader == "all" || reader == "none") {
    job.input = reader == "all" ? wire::InputMode::all : wire::InputMode::none;
  } else if (const auto rank = parse_number<Rank>(reader)) {
    job.input_rank = *rank;
  } else {
    fail("--stdin takes a rank, all or none, not '{}'", printable(reader));
  }
}

void export_variable(std::string_view word, wire::Program& program) {
  const std::string name(variable_name(word));
  check_variable_name("-x", name.empty() ? word : name);
  std::erase(program.unset, name);
  if (name.size() < word.size()) {
    program.env.emplace_back(word);
  } else if (const char* value = getenv(name.c_str())) {
    program.env.push_back(name + '=' + value);
  }
}

void unset_variable(const std::string& name, wire::Program& program) {
  check_variable_name("--unset", name);
  std::erase_if(program.env, [&](const auto& entry) { return variable_name(entry) == name; });
  program.unset.push_back(name);
}

void assign_host_lists(const std::vector<Arguments>& sections, std::string_view option,
                       RunOptions& options) {
  bool are_their_own = false;
  for (const Arguments& later : std::span(sections).subspan(1)) are_their_own |= later.has(option);
  for (std::size_t i = 0; i < sections.size(); ++i) {
    auto& lists = are_their_own ? options.job.programs[i].hosts : options.hosts.lists;
    for (std::string& list : sections[i].all(option)) lists.push_back(std::move(list));
  }
}

}  // namespace convene
