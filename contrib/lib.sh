# shellcheck shell=bash
# What the scripts that build and test convene share.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

step() { echo "== $*"; }

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    have sudo || die "run this as root, or install sudo: it needs to run '$*'"
    sudo "$@"
  fi
}

# use_ccache DIR: builds under DIR share their objects with builds in any other folder.
use_ccache() {
  export CCACHE_BASEDIR=$1 CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
}

# configure_build NAME [CONFIGURE-ARG...]: set up build/NAME for speed of building, unless it is
# set up so already. $CONVENE_CONFIGURE adds arguments, which win.
configure_build() {
  local dir=$top/build/$1 cache='' extra
  read -ra extra <<<"${CONVENE_CONFIGURE:-}"
  if have ccache; then cache='ccache '; fi
  use_ccache "$top"
  set -- --prefix="$dir/stage" --enable-pch CC="${cache}gcc" CXX="${cache}g++" \
    CFLAGS='-O0 -g1' CXXFLAGS='-O0 -g1' "${@:2}" "${extra[@]}"
  [[ -e $dir/arguments && $(<"$dir/arguments") == "$*" ]] && return
  [[ -e $top/configure ]] || quietly "$top/autogen.sh"
  rm -rf "$dir"
  mkdir -p "$dir"
  (cd "$dir" && quietly ../../configure "$@")
  echo "$*" >"$dir/arguments"
}

# build NAME [CONFIGURE-ARG...]: build in build/NAME and install in build/NAME/stage.
build() {
  step "Building in build/$1 (a few minutes, the first time)"
  configure_build "$@"
  quietly make -C "$top/build/$1" -j"$(nproc)" install
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "'$*' failed:"$'\n'"$(tail -n 60 <<<"$output")"
}

# Adds up the lines "N passed, N failed" of the input. Fails unless some passed and none failed.
add_counts() {
  awk '/^[0-9]+ passed, [0-9]+ failed$/ { passed += $1; failed += $3 }
       END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 || passed == 0 }'
}
