# shellcheck shell=bash
# Finds what is missing through PATH and pkg-config, and installs it with apt.
# The package manager is never asked what is installed, so dependencies may come from anywhere.

say() { echo "tycho: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# The missing_* functions print the Debian packages to install, one a line.

missing_program() { have "$1" || echo "$2"; }

missing_module() { pkg-config --exists "$1" 2>/dev/null || echo "$2"; }

missing_rock() { luajit -e "require('$1')" &>/dev/null || echo "$2"; }

missing_for_build() {
  missing_program cmake cmake
  have make || missing_program ninja ninja-build
  have "${CC:-cc}" || have gcc || printf '%s\n' gcc libc6-dev
  # Debian's gcc only recommends the C library's development files.
  if have gcc && [[ $(gcc -print-file-name=crt1.o) != /* ]]; then echo libc6-dev; fi
  have "${CXX:-c++}" || missing_program g++ g++
  missing_program pkg-config pkg-config
  missing_program luajit luajit
  missing_module luajit libluajit-5.1-dev
  missing_module libffi libffi-dev
  missing_module libxxhash libxxhash-dev
  missing_module libzip libzip-dev
  missing_module json-c libjson-c-dev
  missing_module openblas libopenblas-dev
  missing_module libpcre2-8 libpcre2-dev
  missing_module libutf8proc libutf8proc-dev
  missing_module libcurl libcurl4-openssl-dev
  missing_module libcrypto libssl-dev
  # Only chat templates need it, so a LUA_CPATH that leaves it out must not stop other programs.
  LUA_CPATH="${LUA_CPATH:-};;" missing_rock lpeg lua-lpeg
}

# They parse their arguments and read a clock.
missing_for_examples() {
  missing_for_build
  missing_rock argparse lua-argparse
  missing_rock system lua-system
}

missing_for_tests() {
  missing_for_examples
  missing_rock busted.runner lua-busted
  missing_rock dkjson lua-dkjson
}

missing_for_love() {
  missing_for_build
  missing_program love love
}

missing_for_hosts() {
  missing_for_tests
  missing_program love love
  missing_program xvfb-run xvfb
  missing_program xauth xauth
  missing_program curl curl
  compgen -G '/usr/lib/*/dri/swrast_dri.so' >/dev/null || echo libgl1-mesa-dri
}

missing_for_packages() {
  missing_for_tests
  missing_program git git
  missing_program luarocks luarocks
  missing_program make make
  missing_program unzip unzip
  missing_program zip zip
}

missing_for_fuzzing() {
  missing_for_build
  missing_rock dkjson lua-dkjson
  missing_rock lfs lua-filesystem
  missing_program clang clang
  compgen -G "$(clang --print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*" >/dev/null || echo libclang-rt-dev
  missing_program llvm-symbolizer llvm
}

# install_missing LISTER: installs the packages that the function LISTER prints.
install_missing() {
  local packages apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  mapfile -t packages < <("$1")
  ((${#packages[@]})) || return 0

  have apt-get || die "there is no apt-get here; install your system's equivalents of: ${packages[*]}"
  if [[ $(id -u) != 0 ]]; then
    have sudo || die "there is no sudo here; run as root: apt-get install ${packages[*]}"
    apt=(sudo "${apt[@]}")
  fi

  say "installing missing packages: ${packages[*]}"
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${packages[@]}" </dev/null >/dev/null ||
    die "could not install: ${packages[*]}"

  mapfile -t packages < <("$1")
  ((${#packages[@]} == 0)) || die "installed, but not found through PATH, pkg-config or LUA_PATH: ${packages[*]}"
}
