#include "client/cli/doctor/differences.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene::doctor {
namespace {

// Calls back for each host that answered with another checksum than the first one given.
template <class ChecksumOf, class OnDifference>
void find_differences(const std::vector<HostFiles>& hosts, ChecksumOf checksum_of,
                      OnDifference on_difference) {
  const auto first = std::ranges::find_if(
      hosts, [&](const HostFiles& each) { return !checksum_of(each).empty(); });
  for (std::size_t i = 0; first != hosts.end() && i < hosts.size(); ++i) {
    const std::string checksum = checksum_of(hosts[i]);
    if (hosts[i].facts.are_complete() && checksum != checksum_of(*first))
      on_difference(i, printable(first->host), checksum.empty());
  }
}

}  // namespace

std::vector<std::vector<Finding>> compare_files(const Subject& subject,
                                                const std::vector<HostFiles>& hosts,
                                                bool runs_ranks) {
  std::vector<std::vector<Finding>> findings(hosts.size());
  for (std::size_t number = 0; number < subject.files.size(); ++number) {
    const Subject::File& file = subject.files[number];
    const std::string path = printable(file.path);
    const bool is_program = subject.program == file.path || subject.program == "./" + file.path;
    const auto on_difference = [&](std::size_t i, const std::string& other, bool is_missing) {
      if (is_missing && is_program) return;  // that has been said
      findings[i].push_back(
          {file.is_script ? Verdict::problem : Verdict::warning, is_program ? "program" : "files",
           is_missing ? fmt::format("{} is missing, though {} has it", path, other)
                      : fmt::format("{} differs from the one on {}", path, other),
           fmt::format("launch with --ship {}, or copy the same file to every host",
                       shell_quote(path))});
    };
    const std::string name = fmt::format("file{}", number);
    find_differences(
        hosts, [&](const HostFiles& each) { return each.facts[name]; }, on_difference);
  }
  if (subject.program.find('/') != std::string::npos) return findings;
  find_differences(
      hosts,
      [&](const HostFiles& each) {
        return runs_ranks || &each != hosts.data() ? each.facts["checksum"] : "";
      },
      [&](std::size_t i, const std::string& other, bool is_missing) {
        if (is_missing) return;
        findings[i].push_back(
            {Verdict::warning, "program",
             fmt::format("{} differs from the one on {}", printable(subject.program), other),
             "install the same build on every host, or send yours with --ship"});
      });
  return findings;
}

}  // namespace convene::doctor
