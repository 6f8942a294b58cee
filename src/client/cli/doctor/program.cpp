#include <fmt/core.h>

#include "client/cli/doctor/findings.h"
#include "common/base/text.h"
#include "common/os/linked_mpi.h"

namespace convene::doctor {
namespace {

// A line of ldd's: "libmpi.so.40 => /usr/lib/libmpi.so.40 (0x7f...)", or "... => not found".
struct Library {
  explicit Library(std::string_view line) {
    const std::size_t arrow = line.find(" => ");
    name = trim(line.substr(0, arrow));
    if (arrow != std::string_view::npos)
      path = line.substr(arrow + 4, line.rfind(" (") - arrow - 4);
  }
  bool is_missing() const { return path == "not found"; }

  std::string name;
  std::string path;
};

Finding examine_file(const Visit& visit, const Facts& facts) {
  const std::string path = printable(facts["program"]);
  if (path.empty()) {
    return {Verdict::problem, "program", fmt::format("{} was not found", printable(visit.program)),
            visit.program.find('/') == std::string::npos
                ? "put it on PATH or in the working directory, or give its path"
                : "launch with --ship, or keep it on a file system that the hosts share"};
  }
  if (facts["executable"].empty()) {
    return {Verdict::problem, "program", path + " is not executable",
            fmt::format("run `chmod +x {}`", shell_quote(path))};
  }
  if (facts["first_line"].ends_with('\r')) {
    return {Verdict::problem, "program", path + " is a script with Windows line ends",
            fmt::format("run `dos2unix {}`", shell_quote(path))};
  }
  std::vector<std::string> missing;
  for (const std::string& line : facts.all("library")) {
    if (const Library library(line); library.is_missing())
      missing.push_back(printable(library.name));
  }
  if (missing.empty()) return {Verdict::ok, "program", path};
  return {Verdict::problem, "program", fmt::format("{} lacks {}", path, join(missing, ", ")),
          "install that there, or export LD_LIBRARY_PATH before the launch"};
}

Finding examine_mpi(const Facts& facts, bool gets_copy) {
  if (facts["first_line"].starts_with("#!")) {
    return {Verdict::ok, "mpi", "unknown for a script; name the program that it starts"};
  }
  for (const std::string& line : facts.all("library")) {
    const Library library(line);
    const std::optional<LinkedMpi> mpi = mpi_of_library(library.name);
    if (!mpi || library.is_missing()) continue;
    const std::string text = fmt::format("{} ({}), over {}", mpi->family, printable(library.path),
                                         mpi->speaks_pmix ? "PMIx" : "PMI");
    if (mpi->speaks_pmix && !gets_copy && (facts["pmix"].empty() || !facts["pmix_lacks"].empty())) {
      return {Verdict::problem, "mpi", text + ", but convene's PMIx server cannot run there",
              "install libpmix there, and build convene with it"};
    }
    return {Verdict::ok, "mpi", text};
  }
  return {Verdict::ok, "mpi", "it links no shared MPI library"};
}

}  // namespace

std::vector<Finding> examine_program(const Visit& visit, const Facts& facts, bool gets_copy) {
  std::vector<Finding> findings;
  if (facts["directory"].empty()) {
    findings.push_back({Verdict::problem, "directory", printable(visit.directory) + " is missing",
                        "create it there, or launch with --wdir or --ship"});
  }
  if (visit.program.empty()) return findings;
  findings.push_back(examine_file(visit, facts));
  if (findings.back().verdict == Verdict::ok) findings.push_back(examine_mpi(facts, gets_copy));
  return findings;
}

}  // namespace convene::doctor
