#include "daemon/travel/script.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/this_process.h"
#include "daemon/travel/stream.h"
#include "daemon/travel/version.h"

namespace convene::travel {
namespace {

// A place will do if nobody else can rename it or anything above it. The owner of "/" stands for
// root, which has another number inside a user namespace. The script never exits with 127, which
// tells the sender that there was no shell to run it.
constexpr std::string_view kReceive = R"sh(
give_up() { printf '%s\n' "it lacks $wanted, and $1" >&2; exit "$refused"; };
is_guarded() (
  cd -P "$1" || exit;
  while :; do
    facts=$(stat -c '%u %A' .);
    case ${facts% *} in 0 | "$me" | "$top") ;; *) exit 1 ;; esac;
    case ${facts#* } in ?????-??-? | *[tT]) ;; *) exit 1 ;; esac;
    [ "$PWD" = / ] && exit;
    cd -P .. || exit;
  done
);
has_room() { set -- $(stat -f -c '%b %a %S' "$1"); [ "$1" = 0 ] || [ $(($2 * $3)) -gt "$size" ]; };
try_place() {
  why='does not exist'; base=$(cd -P -- "$1" && pwd) || return;
  why='has a colon in its path'; case $base in *:*) return 1 ;; esac;
  why='can be changed by other users'; is_guarded "$base" || return;
  why='is not writable'; [ -w "$base" ] || return;
  why="has less than $((size / 1048576 + 1)) MiB free"; has_room "$base" || return;
  why='is not writable'; copy=$(mktemp -d "$base/convene-copy-$(uname -n)-XXXXXXXXXX") || return;
  why='does not let programs run (noexec)';
  mkdir "$copy/bin" "$copy/lib" && touch "$copy/bin/convened" && chmod 700 "$copy/bin/convened" &&
    "$copy/bin/convened" && return;
  rm -rf "$copy"; copy=; return 1;
};
find_place() {
  for place; do
    [ -n "$place" ] || continue;
    try_place "$place" 2>/dev/null && return;
    reasons="${reasons:+$reasons; }$place $why";
  done;
  give_up "has no place for a copy: $reasons";
};
[ "$(uname -m)" = "$machine" ] ||
  give_up "cannot run a copy: its architecture is $(uname -m), not $machine";
copy= reasons= me=$(id -u) top=$(stat -c %u /) chosen=${chosen:-$CONVENE_TMPDIR};
trap : HUP INT TERM PIPE;
trap '[ -z "$copy" ] || rm -rf "$copy"' EXIT;
if [ -n "$chosen" ]; then find_place "$chosen"; else
  find_place "$TMPDIR" /tmp /var/tmp /dev/shm "$HOME"; fi;
receive() {
  said=$(dd of="$copy/$1" bs="$block" count="$2" iflag=fullblock 2>&1);
  [ "$(stat -c %s "$copy/$1")" = $((block * $2)) ] ||
    give_up "the copy to $base broke off: ${said%%"$newline"*}";
};
receive_all;
LD_LIBRARY_PATH="$copy/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$copy/bin/convened" "$@";
status=$?;
exit $((status == 127 ? 126 : status)))sh";

// The script is one line, so a newline in a word has to come from a variable.
std::string quote_on_one_line(std::string_view word) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(word, '\n')) lines.push_back(shell_quote(line));
  return join(lines, "\"$newline\"");
}

}  // namespace

std::vector<std::string> command_to_receive(const std::string& tag) {
  return {"/bin/sh", "-c",
          fmt::format(R"(while read -r line; do case $line in {}=*) eval "$line";; esac; done; )"
                      "exit {}",
                      tag, kNoInputStatus)};
}

std::string script_to_receive(const Delivery& delivery) {
  utsname system{};
  uname(&system);
  const std::string& installed = delivery.command.front();
  std::string script = fmt::format(
      R"({}=; newline=$(printf '\n.'); newline=${{newline%.}}; wanted={} machine={} chosen={} )"
      "refused={} size={} block={}; set -- --copy-of",
      delivery.tag, shell_quote(fmt::format("convene {} at {}", kVersion, printable(installed))),
      shell_quote(system.machine), quote_on_one_line(variable_or("CONVENE_TMPDIR")),
      kCannotCopyStatus, delivery.total_size, kBlockSize);
  for (const std::string& word : delivery.command) script += ' ' + quote_on_one_line(word);
  script += "; receive_all() {";
  for (const auto& [name, blocks] : delivery.daemon_files) {
    script += fmt::format(" receive {} {};", quote_on_one_line(name), blocks);
  }
  script += " };";
  script += kReceive;
  std::ranges::replace(script, '\n', ' ');
  return script + '\n';
}

}  // namespace convene::travel
