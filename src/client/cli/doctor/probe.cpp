#include "client/cli/doctor/probe.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/hosts/planted.h"
#include "common/os/system.h"
#include "common/os/this_process.h"

namespace convene::doctor {
namespace {

constexpr std::string_view kStart = "convene-doctor-starts\n";

// It is sent as one line, and has no '!', for the sake of csh. See probe_command for $1 to $5.
// Of a large file only the size and the first 64 MiB count, since it may be a data set.
constexpr std::string_view kScript = R"sh(
tell() { while IFS= read -r line; do printf "%s=%s\n" "$1" "$line"; done; };
echo convene-doctor-starts;
grep -m 1 . | tell input;
daemon=$1;
test -x "$daemon" || daemon=;
may_be_planted "$daemon" && echo planted=yes && daemon=;
printf "%s\n" "$daemon" | tell daemon;
test -z "$daemon" || "$daemon" --version 2>&1 | tell version;
test -z "$daemon" || "$daemon" --join --expect none 2>&1 </dev/null | tell build;
uname -m | tell machine;
side=${daemon%/*}/../libexec/convene/convene-pmix;
test -n "$daemon" && test -x "$side" && echo pmix=yes && ldd "$side" 2>/dev/null | grep "not found" | tell pmix_lacks;
tell limit </proc/self/limits;
ls /sys/class/infiniband 2>/dev/null | tell rdma;
base=${CONVENE_TMPDIR:-/dev/shm};
test -w "$base" || base=${CONVENE_TMPDIR:-/tmp};
printf "%s\n" "$base" | tell base;
test -w "$base" && echo base_is_writable=yes;
df -Pk /dev/shm 2>/dev/null | tail -n 1 | tell shm;
cd "${2:-/}" 2>/dev/null && echo directory=yes || cd /;
export PATH="$4:$PATH" LD_LIBRARY_PATH="$5";
case $3 in "") program= ;; */*) program=$3 ;; *) program=$(IFS=:; for place in $PATH .; do
  test -f "$place/$3" && printf %s "$place/$3" && break; done) ;; esac;
if test -f "$program"; then
  printf "%s\n" "$program" | tell program;
  test -x "$program" && echo executable=yes;
  head -c 200 "$program" | head -n 1 | grep -a "^#" | tell first_line;
  cksum <"$program" | tell checksum;
  ldd "$program" 2>/dev/null | tell library;
fi;
shift 5;
number=0;
for file in "$@"; do
  test -f "$file" && test -r "$file" &&
    echo "file$number=$(wc -c <"$file") $(head -c 67108864 <"$file" | cksum)";
  number=$((number + 1));
done;
echo end=yes)sh";

}  // namespace

std::vector<std::string> probe_command(const std::string& directory, const std::string& program) {
  std::string script = std::string(kPlantedCheck).append(trim(kScript));
  std::ranges::replace(script, '\n', ' ');
  return {"/bin/sh",
          "-c",
          script,
          "sh",
          path_of_program("convened"),
          directory,
          program,
          variable_or("PATH"),
          variable_or("LD_LIBRARY_PATH")};
}

Facts::Facts(std::string_view output) {
  const std::size_t start = output.find(kStart);
  script_ran_ = start != std::string_view::npos;
  noise_ = trim(output.substr(0, start));
  if (!script_ran_) return;
  for (const std::string_view line : split(output.substr(start + kStart.size()), '\n')) {
    entries_.emplace_back(line);
  }
}

std::vector<std::string> Facts::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const std::string& entry : entries_) {
    if (entry.size() > name.size() && variable_name(entry) == name) {
      values.push_back(entry.substr(name.size() + 1));
    }
  }
  return values;
}

std::string Facts::operator[](std::string_view name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? "" : values.front();
}

}  // namespace convene::doctor
