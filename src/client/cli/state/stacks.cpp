#include "client/cli/state/stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client/cli/tree/inquiry.h"
#include "client/display/screen.h"
#include "common/base/text.h"

namespace convene {
namespace {

using Frames = std::vector<wire::StackFrame>;

constexpr std::size_t kStacksShown = 10;
constexpr std::size_t kCallersShown = 6;
constexpr std::size_t kNameColumns = 100;

bool is_entry_point(const wire::StackFrame& frame) {
  constexpr std::string_view kPrefixes[] = {"MPI_",  "PMPI_", "MPIX_", "PMPIX_",   "mpi_",  "pmpi_",
                                            "PMIx_", "PMI_",  "PMI2_", "convene_", "shmem_"};
  // Fortran's bindings end in an underscore; a program's own mpi_setup() does not.
  const bool is_lower_case_mpi = frame.function.starts_with("mpi_");
  if (is_lower_case_mpi && !frame.function.ends_with('_')) return false;
  return std::any_of(std::begin(kPrefixes), std::end(kPrefixes),
                     [&](std::string_view prefix) { return frame.function.starts_with(prefix); });
}

void trim_stack(Frames& frames) {
  const auto main = std::find_if(frames.begin(), frames.end(), [](const wire::StackFrame& frame) {
    return frame.function == "main";
  });
  if (main != frames.end()) frames.erase(main + 1, frames.end());
  const auto entry = std::find_if(frames.rbegin(), frames.rend(), is_entry_point);
  if (entry == frames.rend()) return;
  frames.erase(frames.begin(), entry.base() - 1);
  wire::StackFrame& call = frames.front();
  if (call.function.starts_with("PMPI") || call.function.starts_with("pmpi")) {
    call.function.erase(0, 1);  // the profiling interface's name for the same function
  }
  call.place.clear();
}

std::string frame_in_words(const wire::StackFrame& frame) {
  const std::string name = frame.function.empty() ? "??" : cut_to(frame.function, kNameColumns);
  return printable(frame.place.empty() ? name : fmt::format("{} ({})", name, frame.place));
}

// The innermost line differs from sample to sample, so only its function counts.
std::string identity_of(const wire::StackReport& stack) {
  std::string identity = stack.error;
  for (const wire::StackFrame& frame : stack.frames) {
    identity += '\n' + frame.function + (&frame == stack.frames.data() ? "" : ' ' + frame.place);
  }
  return identity;
}

}  // namespace

std::vector<wire::StackReport> fold_stacks(std::vector<wire::StackReport> stacks) {
  std::map<std::string, std::size_t> positions;
  std::vector<wire::StackReport> folded;
  for (wire::StackReport& stack : stacks) {
    trim_stack(stack.frames);
    const auto [found, is_new] = positions.try_emplace(identity_of(stack), folded.size());
    if (is_new) {
      folded.push_back(std::move(stack));
    } else {
      folded[found->second].ranks.add(stack.ranks);
    }
  }
  std::sort(folded.begin(), folded.end(), [](const auto& one, const auto& other) {
    const std::uint32_t size = one.ranks.size();
    return size != other.ranks.size() ? size > other.ranks.size() : one.ranks < other.ranks;
  });
  return folded;
}

std::vector<wire::StackReport> gather_stacks(Control& control, const Snapshot& snapshot) {
  const wire::Query query{.job = snapshot.job.number,
                          .hosts = snapshot.job.placement.hosts().minus(snapshot.silent_hosts)};
  const auto inquiry = inquire<wire::StacksReport>(
      control, snapshot.tree, query, wire::StacksReport::kPatience + 2 * kAnswerPatience);
  warn_of_silence(snapshot.tree, inquiry.silent);
  std::vector<wire::StackReport> stacks;
  for (const auto& [host, report] : inquiry.reports) {
    stacks.insert(stacks.end(), report.stacks.begin(), report.stacks.end());
  }
  return fold_stacks(std::move(stacks));
}

std::vector<std::string> describe_stacks(const std::vector<wire::StackReport>& folded) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < std::min(folded.size(), kStacksShown); ++i) {
    const auto& [ranks, frames, error] = folded[i];
    if (frames.empty()) {
      lines.push_back(fmt::format("no stack for {}: {}", ranks.describe(), printable(error)));
      continue;
    }
    lines.push_back(fmt::format("{} in {}", ranks.describe(), frame_in_words(frames[0])));
    for (std::size_t depth = 1; depth < std::min(frames.size(), kCallersShown + 1); ++depth) {
      lines.push_back("  from " + frame_in_words(frames[depth]));
    }
    if (frames.size() > kCallersShown + 1) {
      lines.push_back("  and " + counted(frames.size() - kCallersShown - 1, "more frame"));
    }
  }
  if (folded.size() > kStacksShown) {
    lines.push_back(fmt::format("and {}, which --json lists",
                                counted(folded.size() - kStacksShown, "more stack")));
  }
  return lines;
}

Json json_of(const wire::StackReport& stack) {
  const auto frame = [](const wire::StackFrame& each) {
    return Json::object({{"function", each.function}, {"place", each.place}});
  };
  return Json::object({{"ranks", Json::array(stack.ranks)},
                       {"frames", Json::array(stack.frames, frame)},
                       {"error", Json::or_null(stack.error)}});
}

}  // namespace convene
