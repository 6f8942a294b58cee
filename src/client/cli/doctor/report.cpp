#include "client/cli/doctor/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/display/json.h"
#include "common/base/text.h"

namespace convene::doctor {
namespace {

const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"ok", "note", "warning", "problem"};
  return kNames[static_cast<int>(verdict)];
}

std::vector<Report> fold_alike(const std::vector<Report>& reports) {
  std::vector<Report> folded;
  for (const Report& report : reports) {
    const auto alike = std::ranges::find(folded, report.findings, &Report::findings);
    if (alike == folded.end()) {
      folded.push_back(report);
    } else {
      alike->hosts.push_back(report.hosts[0]);
    }
  }
  return folded;
}

}  // namespace

std::size_t count_problems(const std::vector<Report>& reports) {
  std::size_t count = 0;
  for (const Report& report : reports) {
    count += std::ranges::count(report.findings, Verdict::problem, &Finding::verdict);
  }
  return count;
}

std::string as_text(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : fold_alike(reports)) {
    text += report.hosts.empty() ? "all together\n" : printable(join(report.hosts, ", ")) + '\n';
    for (const auto& [verdict, check, found, remedy] : report.findings) {
      text += fmt::format("  {:8} {:10} {}\n", name_of(verdict), check, found);
      if (!remedy.empty()) text += fmt::format("{:22}{}\n", "", remedy);
    }
  }
  const std::size_t problems = count_problems(reports);
  return text + (problems == 0 ? "Ready to run jobs.\n" : counted(problems, "problem") + ".\n");
}

std::string as_json(const std::vector<Report>& reports) {
  Json findings = Json::array();
  for (const Report& report : reports) {
    for (const auto& [verdict, check, found, remedy] : report.findings) {
      findings.push(Json::object({{"host", report.hosts.empty() ? Json() : Json(report.hosts[0])},
                                  {"check", check},
                                  {"verdict", name_of(verdict)},
                                  {"text", found},
                                  {"remedy", Json::or_null(remedy)}}));
    }
  }
  return Json::object({{"ok", count_problems(reports) == 0}, {"findings", findings}}).dump();
}

}  // namespace convene::doctor
