# shellcheck shell=bash
# What the scripts share. Progress goes to standard error, which leaves the output to the programs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$root/build
[[ ! -d /usr/local/cuda/bin ]] || PATH=$PATH:/usr/local/cuda/bin

say() { printf '== %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 2; }
have() { command -v "$1" >/dev/null; }

# Prints the calling script's opening comment.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

source "$root/script/machine.sh"

# locked NAME COMMAND...: runs COMMAND while no other script works on build/NAME.
locked() {
    mkdir -p "$build"
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"$build/.$1.lock"
}

# configure SOURCE TREE [OPTION...]: runs CMake, unless it last succeeded with the same options.
configure() {
    local source=$1 tree=$2 stamp=$2/configured
    shift 2
    [[ ! -f $stamp || $(<"$stamp") != "$source $*" ]] || return 0
    say "Configuring ${tree#"$root"/}"
    # A cache is of no use if its first run was interrupted, or if the checkout has moved since.
    [[ -f $tree/build.ninja ]] && grep -qsFx "CMAKE_HOME_DIRECTORY:INTERNAL=$source" "$tree/CMakeCache.txt" ||
        rm -rf "$tree"/{CMakeCache.txt,CMakeFiles}
    rm -f "$stamp"
    mkdir -p "$tree"
    env CMAKE_{CXX,HIP,CUDA}_COMPILER_LAUNCHER="$root/script/cached.sh" \
        cmake -S "$source" -B "$tree" -G Ninja "$@" >"$tree/configure.log" 2>&1 ||
        { cat "$tree/configure.log" >&2; die "CMake failed"; }
    echo "$source $*" >"$stamp"
}

# compile TREE [CMAKE TARGET...]: builds, in silence if there is nothing to do.
compile() {
    local tree=$1
    shift
    [[ $(ninja -C "$tree" -n "$@" 2>&1) != *'no work to do'* ]] || return 0
    ninja -C "$tree" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2
}
