# shellcheck shell=bash
# Brings the build up to date and points LuaJIT at it. Leaves stdin and stdout alone.
#
#   TYCHO_BUILD_DIR    the build folder (default: build/ in the checkout)
#   TYCHO_CMAKE_ARGS   extra configure arguments, split at white space

tycho_root=$(readlink -f "${BASH_SOURCE[0]%/*}/../..")
TYCHO_BUILD_DIR=$(readlink -m "${TYCHO_BUILD_DIR:-$tycho_root/build}")
export TYCHO_BUILD_DIR

# shellcheck source=scripts/lib/packages.sh
source "$tycho_root/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/sanitizers.sh
source "$tycho_root/scripts/lib/sanitizers.sh"

# Reads the output of Ninja or Make. Reports each tenth of the build, or on a terminal keeps one line up to date.
show_progress() {
  local line percent shown=0
  while IFS= read -r line; do
    if [[ $line =~ ^\[([0-9]+)/([0-9]+)\]\ (Building|Linking) ]]; then
      percent=$((100 * BASH_REMATCH[1] / BASH_REMATCH[2]))
    elif [[ $line =~ ^\[\ *([0-9]+)%\] ]]; then
      percent=${BASH_REMATCH[1]}
    else
      continue
    fi
    if [[ -t 2 ]]; then
      printf '\rtycho: built %d%%' "$percent" >&2
    elif ((percent / 10 > shown / 10)); then
      say "built $percent%"
    fi
    shown=$percent
  done
  if [[ -t 2 ]] && ((shown)); then printf '\r\e[K' >&2; fi
}

show_nothing() { cat >/dev/null; }

# logged READER COMMAND...: passes the command's output to the function READER. Then shows all of it if the command
# failed, and otherwise only the project's own notices.
logged() {
  local log=$TYCHO_BUILD_DIR/build.log
  if "${@:2}" </dev/null 2>&1 | tee "$log" | "$1"; then
    grep '^tycho: ' "$log" >&2 || true
  else
    cat "$log" >&2
    return 1
  fi
}

# Changes when the machine gets other GPUs, and is cheap enough for every run.
describe_gpus() {
  if [[ -e /dev/nvidiactl || -e /dev/dxg ]]; then echo "a GPU"; fi
  grep -sh '^Model:' /proc/driver/nvidia/gpus/*/information || true
}

configure_if_stale() {
  local cache=$TYCHO_BUILD_DIR/CMakeCache.txt stamp=$TYCHO_BUILD_DIR/configured-with arguments settings
  settings="$tycho_root | ${TYCHO_CMAKE_ARGS:-} | ${CUDAARCHS:-} | $(describe_gpus)"
  if [[ -f $stamp ]]; then
    [[ -f $cache && $(<"$stamp") == "$settings" ]] && return
    # The cache would remember an option that is no longer given.
    rm -f "$cache" "$stamp" "$TYCHO_BUILD_DIR/built"
  fi

  say "building in $TYCHO_BUILD_DIR"
  if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  read -rd '' -a arguments <<<"${TYCHO_CMAKE_ARGS:-}" || true
  # A later run may choose a GPU that this one hides.
  if ! logged show_nothing env -u CUDA_VISIBLE_DEVICES \
    cmake -S "$tycho_root" -B "$TYCHO_BUILD_DIR" -DTYCHO_CUDA_NATIVE=ON "${arguments[@]}"; then
    rm -f "$cache"
    die "configuring failed"
  fi
  echo "$settings" >"$stamp"
}

# build LISTER TARGET...: installs the packages that LISTER prints, then builds the targets.
# The body is a subshell, so the lock is gone before the user's program starts.
build() (
  mkdir -p "$TYCHO_BUILD_DIR"
  exec 9>"$TYCHO_BUILD_DIR/build.lock"
  flock 9
  install_missing "$1"
  configure_if_stale
  local reader=show_progress
  if [[ -f $TYCHO_BUILD_DIR/built && ! -t 2 ]]; then reader=show_nothing; fi
  logged $reader cmake --build "$TYCHO_BUILD_DIR" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "${@:2}" || die "the build failed"
  : >"$TYCHO_BUILD_DIR/built"
  write_sanitized_luajit
)

use_build() {
  # When a path is unset, the closing ";;" stands for LuaJIT's default.
  export LUA_PATH="$tycho_root/lua/?.lua;$tycho_root/lua/?/init.lua;${LUA_PATH:-;}"
  export LUA_CPATH="$TYCHO_BUILD_DIR/lua/?.so;${LUA_CPATH:-;}"
  use_sanitizers
}
