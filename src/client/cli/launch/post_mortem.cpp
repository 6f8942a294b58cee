#include "client/cli/launch/post_mortem.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "common/base/listing.h"
#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene {
namespace {

constexpr std::size_t kKindsShown = 5;
constexpr std::size_t kLinesQuoted = 10;
constexpr off_t kBytesQuoted = 2048;

std::string name_ranks(const AttemptRecord& attempt, const RankSet& ranks,
                       const std::vector<std::string>& host_names) {
  const auto name_of = [&](HostIndex host) { return host_names.at(host); };
  return fmt::format("{} on {}", ranks.describe(),
                     name_some(attempt.job.placement.hosts_of(ranks), name_of));
}

std::vector<std::string> fold_other_failures(const AttemptRecord& attempt,
                                             const std::vector<std::string>& host_names) {
  const wire::Cause& cause = attempt.job.cause;
  const bool cause_is_bystander = std::ranges::any_of(attempt.exits, [&](const auto& exit) {
    return exit.rank == cause.rank && exit.is_bystander;
  });
  std::map<std::string, RankSet> alike;
  RankSet still_running;
  for (const wire::RankExit& exit : attempt.exits) {
    if (exit.ended_by_convene) still_running.add(exit.rank);
    const bool is_the_cause = exit.rank == cause.rank && cause.job == attempt.job.number;
    if (exit.status() != 0 && !exit.ended_by_convene && !is_the_cause) {
      alike[exit.is_bystander && !cause_is_bystander
                ? "failed after losing contact with another rank"
                : exit.describe()]
          .add(exit.rank);
    }
  }
  std::vector<std::string> lines;
  RankSet others;
  for (auto [how, ranks] : std::move(alike)) {
    if (lines.size() == kKindsShown) {
      others.add(ranks);
      continue;
    }
    const bool is_plural = ranks.size() > 1 && how.starts_with("was ");
    lines.push_back(fmt::format("also, {} {}", name_ranks(attempt, ranks, host_names),
                                is_plural ? "were" + how.substr(3) : how));
  }
  if (cause_is_bystander && !still_running.empty()) {
    lines.push_back(fmt::format(
        "rank {} only lost contact with another rank; look at {}, which convene then ended",
        cause.rank, name_ranks(attempt, still_running, host_names)));
  }
  if (!others.empty()) lines.push_back(fmt::format("and {} failed otherwise", others.describe()));
  return lines;
}

}  // namespace

bool tells_of_lost_pmi_descriptor(std::string_view standard_error) {
  const auto has = [&](std::string_view part) {
    return memmem(standard_error.data(), standard_error.size(), part.data(), part.size());
  };
  return has(" error; fd=") != nullptr && has("cmd=init pmi_version=") != nullptr;
}

bool is_debuggers_prompt(std::string_view output) {
  constexpr std::size_t kEnd = 256;  // bulk output is not searched
  return output.substr(output.size() - std::min(output.size(), kEnd)).find("(Pdb) ") !=
         std::string_view::npos;
}

std::string explain_failure(const AttemptRecord& attempt,
                            const std::vector<std::string>& host_names) {
  std::vector<std::string> lines;
  if (attempt.job.cause.kind == wire::CauseKind::rank_failed)
    lines = fold_other_failures(attempt, host_names);
  if (!attempt.lost_pmi_descriptor.empty()) {
    lines.push_back(
        fmt::format("{} could not reach convene: a wrapper has closed the descriptor in PMI_FD\n"
                    "let the MPI program inherit it; in Python, give subprocess close_fds=False",
                    name_ranks(attempt, attempt.lost_pmi_descriptor, host_names)));
  }
  return join(lines, "\n");
}

std::string quote_last_lines(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const off_t size = file ? lseek(file.get(), 0, SEEK_END) : 0;
  if (size <= 0) return "";
  lseek(file.get(), std::max<off_t>(size - kBytesQuoted, 0), SEEK_SET);
  const std::string tail = read_all(file.get(), kBytesQuoted).value_or("");
  if (trim(tail).empty()) return "";
  const auto lines =
      split(std::string_view(tail).substr(0, tail.find_last_not_of("\r\n") + 1), '\n');
  std::string text = fmt::format("the end of {}:", printable(path));
  for (std::size_t i = lines.size() - std::min(lines.size(), kLinesQuoted); i < lines.size(); ++i) {
    text += "\n| " + printable(lines[i]);
  }
  return text;
}

}  // namespace convene
