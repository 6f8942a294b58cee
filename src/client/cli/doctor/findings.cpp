#include "client/cli/doctor/findings.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/system.h"
#include "config.h"

namespace convene::doctor {
namespace {

using Findings = std::vector<Finding>;

constexpr std::pair<std::string_view, std::string_view> kRemedies[] = {
    {"IDENTIFICATION HAS CHANGED", "if the host was reinstalled, run `ssh-keygen -R HOST`"},
    {"Host key verification failed", "run `ssh HOST true` once, and accept the host's key"},
    {"Permission denied", "set up a key that needs no password: `ssh-copy-id HOST`, or an agent"},
    {"Could not resolve", "check the name's spelling, or add it to /etc/hosts or ~/.ssh/config"},
    {"Connection refused", "start sshd there, or give its port in ~/.ssh/config"},
    {"No route to host", "check that the host is up and on the network"},
    {"timed out", "check that the host is up, and that no firewall drops ssh"},
    {"cannot run ", "install it, or name another command with --rsh"},
};

std::string remedy_for(const Visit& visit, std::string_view complaint) {
  std::string remedy = visit.route == "srun" ? "check that `srun -N1 -n1 -w HOST true` works"
                                             : "check that `ssh HOST true` works without a prompt";
  for (const auto& [symptom, cure] : kRemedies) {
    if (visit.route != "ssh" || complaint.find(symptom) == std::string_view::npos) continue;
    remedy = cure;
    break;
  }
  const std::size_t host = remedy.find("HOST");
  return host == std::string::npos ? remedy : remedy.replace(host, 4, visit.destination);
}

Finding unreachable(const Visit& visit, const Capture& probe, const Facts& facts) {
  const std::string check = visit.route.empty() ? "shell" : visit.route;
  if (facts.script_ran()) {
    return {Verdict::problem, check, "the checks began there but did not finish",
            "look for a file system that hangs on that host"};
  }
  const std::string_view said = trim(probe.err.empty() ? facts.noise() : probe.err);
  std::string text = printable(trim(said.substr(said.rfind('\n') + 1)).substr(0, 300));
  if (probe.timed_out) text = fmt::format("no answer in {} s", probe.elapsed / 1000);
  return {Verdict::problem, check, text.empty() ? "it failed without a word" : text,
          remedy_for(visit, probe.err)};
}

Finding examine_shell(const Capture& probe, const Facts& facts) {
  constexpr char kGuard[] =
      "begin ~/.bashrc, or its kin, with: case $- in *i*) ;; *) return ;; esac";
  if (facts["input"] != trim(kProbeInput)) {
    return {Verdict::problem, "shell", "standard input, which the daemon needs, does not reach it",
            fmt::format("do not use `ssh -n`; {}", kGuard)};
  }
  const std::string_view noise = facts.noise().empty() ? trim(probe.err) : facts.noise();
  if (noise.empty()) return {Verdict::ok, "shell", "starts quietly"};
  return {Verdict::warning, "shell",
          fmt::format("prints '{}' as it starts; convene ignores that", excerpt(noise)), kGuard};
}

// A daemon that is not the expected one names its own build: "convened: this is version 1.0+123".
const std::string& own_build() {
  static const std::string build = [] {
    constexpr Millis kPatience = 30000;
    Capture daemon{{path_of_program("convened"), "--join", "--expect", "none"},
                   current_environment()};
    run_and_capture({&daemon, 1}, "", kPatience);
    return std::string(trim(daemon.err));
  }();
  return build;
}

// Over ssh a launch sends its own daemon, which runs only on the same kind of machine.
Finding allow_for_copy(Finding version, const Facts& facts) {
  utsname system{};
  uname(&system);
  if (facts["machine"] == system.machine)
    return {Verdict::note, "version", version.text + "; a launch sends its own"};
  version.text += fmt::format(", and a copy for {} cannot run on its {}", system.machine,
                              excerpt(facts["machine"]));
  return version;
}

Finding examine_version(const Facts& facts) {
  const std::string remedy = fmt::format("install {} there, so that {} exists", PACKAGE_STRING,
                                         printable(path_of_program("convened")));
  const std::string daemon = printable(facts["daemon"]);
  const std::string said = facts["version"];
  if (!facts["planted"].empty()) {
    return {Verdict::problem, "version", "another user may have put convened there", remedy};
  }
  if (daemon.empty()) return {Verdict::problem, "version", "convened is not installed", remedy};
  if (!said.starts_with("convene")) {
    return {Verdict::problem, "version",
            fmt::format("{} does not run: {}", daemon, printable(said.substr(0, 300))), remedy};
  }
  if (!said.ends_with(" " PACKAGE_VERSION)) {
    return {Verdict::problem, "version",
            fmt::format("{} is {}, but this is {}", daemon, excerpt(said), PACKAGE_STRING), remedy};
  }
  if (facts["build"] != own_build()) {
    return {Verdict::problem, "version",
            fmt::format("{} was built from other sources than this one", daemon), remedy};
  }
  return {Verdict::ok, "version", printable(said)};
}

// A column of a line of /proc/self/limits or of df, or the largest number if it holds none.
std::uint64_t number_in(std::string_view line, std::size_t column) {
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  if (column >= words.size()) return UINT64_MAX;
  return parse_number<std::uint64_t>(words[column]).value_or(UINT64_MAX);
}

std::uint64_t hard_limit(const Facts& facts, std::string_view name) {
  for (const std::string& line : facts.all("limit")) {
    if (line.starts_with(name)) return number_in(line.substr(name.size()), 1);
  }
  return UINT64_MAX;
}

std::string amount(std::uint64_t number) {
  return number == UINT64_MAX ? "unlimited" : std::to_string(number);
}

Findings examine_limits(const Facts& facts) {
  constexpr std::uint64_t kFewFiles = 4096, kFewProcesses = 1024, kLittleKiB = 256 * 1024;
  const std::uint64_t files = hard_limit(facts, "Max open files");
  const std::uint64_t processes = hard_limit(facts, "Max processes");
  const std::uint64_t locked = hard_limit(facts, "Max locked memory");
  const std::uint64_t shared_kib = number_in(facts["shm"], 3);
  Findings findings;
  const auto warn = [&](std::string text, std::string_view item) {
    findings.push_back(
        {Verdict::warning, "limits", std::move(text),
         fmt::format("raise the hard limit '{}' in /etc/security/limits.conf", item)});
  };
  if (files < kFewFiles)
    warn(fmt::format("only {} open files; each rank takes several", files), "nofile");
  if (processes < kFewProcesses) warn(fmt::format("only {} processes", processes), "nproc");
  if (!facts["rdma"].empty() && locked != UINT64_MAX) {
    warn(fmt::format("RDMA can lock only {} KiB of memory", locked / 1024), "memlock");
  }
  if (shared_kib < kLittleKiB) {
    findings.push_back({Verdict::warning, "limits",
                        fmt::format("/dev/shm, which MPI uses, has {} MiB free", shared_kib / 1024),
                        "clear it out, or in a container use --shm-size=1g"});
  }
  if (facts["base_is_writable"].empty()) {
    findings.push_back({Verdict::problem, "limits",
                        fmt::format("the daemon cannot write in {}", printable(facts["base"])),
                        "set CONVENE_TMPDIR to a local directory where it can"});
  }
  if (!findings.empty()) return findings;
  return {{Verdict::ok, "limits",
           fmt::format("{} open files, {} processes", amount(files), amount(processes))}};
}

}  // namespace

Findings examine(const Visit& visit, const Capture& probe, const Facts& facts) {
  if (!facts.are_complete()) return {unreachable(visit, probe, facts)};
  Findings findings;
  if (!visit.route.empty()) findings.push_back({Verdict::ok, visit.route, "needs no prompt"});
  if (visit.route == "ssh") findings.push_back(examine_shell(probe, facts));
  Finding version = examine_version(facts);
  const bool gets_copy = visit.route == "ssh" && version.verdict == Verdict::problem;
  if (gets_copy) version = allow_for_copy(version, facts);
  findings.push_back(version);
  for (const Findings& more : {examine_limits(facts), examine_program(visit, facts, gets_copy)}) {
    findings.insert(findings.end(), more.begin(), more.end());
  }
  return findings;
}

}  // namespace convene::doctor
