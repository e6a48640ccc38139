# shellcheck shell=bash
# What the scripts share. Sourcing it enters the top of the checkout, which is then $root.

set -euo pipefail
script=$(realpath "$0")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cd "$root"
PATH=$PATH:/usr/sbin:/sbin

say() {
  if [[ -t 1 ]]; then printf '\n\033[1m%s\033[0m\n' "$*"; else printf '\n%s\n' "$*"; fi
}

# fail CAUSE [REMEDY]
fail() {
  printf '%s: error: %s\n' "${0##*/}" "$1" >&2
  [[ -z ${2:-} ]] || printf '  fix: %s\n' "$2" >&2
  exit 1
}

# Prints the comment at the top of the script for --help.
offer_help() {
  [[ ${1:-} == --help || ${1:-} == -h ]] || return 0
  sed -n '2,/^[^#]/{/^# shellcheck/d;s/^# \{0,1\}//p}' "$script"
  exit 0
}

take_no_arguments() {
  (($# == 0)) || fail "unexpected argument '$1'" "see $0 --help"
}

# Asks for the sudo password at most once, and only on a terminal.
can_be_root() {
  ((EUID == 0)) && return
  command -v sudo >/dev/null || return
  sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

debian_release() {
  sed -n 's/^VERSION_ID="\{0,1\}\([0-9]*\).*/\1/p' /etc/os-release
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format '$(REPO_URI) $(LABEL)' | awk '$2 == "Debian" && NF == 2 && !seen++ {print $1}'
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  local installed package missing=() log
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Gleaner needs the equivalents of: $*" >&2
    return
  fi
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  can_be_root || fail "some packages are missing, and installing them takes root" \
    "as root, run: apt-get update && apt-get install --no-install-recommends ${missing[*]}"

  say "Installing ${missing[*]}"
  local apt_get=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -y -o DPkg::Lock::Timeout=300)
  log=$(mktemp)
  # One unreachable source of someone else's must not stop us: the installation shows whether it mattered.
  "${apt_get[@]}" update >"$log" 2>&1 || true
  if ! "${apt_get[@]}" install --no-install-recommends "${missing[@]}" 2>&1 | tee -a "$log" | show_installation; then
    tail -n 20 "$log" >&2
    fail "apt-get could not install the packages; its whole output is in $log" \
      "check the network, and that apt has Debian 12's or 13's main archive as a source"
  fi
  rm -f "$log"
}

show_installation() {
  local line
  while read -r line; do
    if [[ -t 1 && $line =~ ^(Get:|Unpacking|Setting\ up) ]]; then printf '\r\033[K%.78s' "$line"; fi
  done
  if [[ -t 1 ]]; then printf '\r\033[K'; fi
}

install_build_packages() {
  local boost=libboost-dev
  [[ $(debian_release) != 12 ]] || boost=libboost1.81-dev # Debian 12's default is 1.74.
  [[ $(uname -m) != x86_64 ]] || set -- libipsec-mb-dev "$@" # Optional: it hashes checkpoints faster.
  install_packages g++ cmake ninja-build mold pkgconf antlr4 libantlr4-runtime-dev "$boost" libsqlite3-dev \
    libssl-dev libprotobuf-dev protobuf-compiler libfuse3-dev libzstd-dev libpcre2-dev libfmt-dev \
    libxxhash-dev nlohmann-json3-dev libsystemd-dev libxcb-sync-dev libwayland-dev wayland-protocols curl ca-certificates "$@"
}

install_test_packages() {
  install_build_packages libgtest-dev libgmock-dev librapidcheck-dev \
    clang-tidy-19 clang-format-19 shellcheck python3 flake8 mypy \
    xvfb xdotool dbus-daemon iproute2 nftables dpkg-dev procps
  # What the standard universe's tests run, beside the C and C++ compilers.
  install_packages gfortran default-jdk-headless python3-numpy make xz-utils
  command -v chromium >/dev/null || install_packages chromium # For the dashboard's tests.
  install_packages python3-jsonschema python3-yaml python3-prometheus-client # For the REST API's tests.
  install_packages slurmctld slurmd slurm-client munge # For glideins. With no configuration, Slurm does not start.
  install_packages openmpi-bin libopenmpi-dev # For parallel jobs.
}

# build_preset NAME FOLDER: on a terminal Ninja keeps one line of progress; elsewhere it prints a line a step.
build_preset() {
  local log
  log=$(cmake --preset "$1" 2>&1) || {
    echo "$log" >&2
    fail "CMake could not configure the $1 build" "mend what it reports above, or remove $2 and try again"
  }
  NINJA_STATUS='[%p, %f of %t steps, %e s] ' cmake --build --preset "$1" --parallel "$(nproc)"
}

# finished_build CALLER FOLDER: the whole path of a build that was named from the folder CALLER.
finished_build() {
  local build
  build=$(cd "$1" && realpath -m -- "$2")
  [[ -x $build/bin/gleaner ]] || fail "there is no $build/bin/gleaner" "run $0 with no argument"
  echo "$build"
}
