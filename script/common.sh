# shellcheck shell=bash
# What the scripts share. Progress goes to standard error, which leaves the output to the programs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$root/build
amd_targets=(gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201)
[[ ! -d /usr/local/cuda/bin ]] || PATH=$PATH:/usr/local/cuda/bin

say() { printf '== %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 2; }
have() { command -v "$1" >/dev/null; }

# Prints the calling script's opening comment.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

require_target() {
    [[ $1 != *' '* && " ${amd_targets[*]} sm_90a " == *" $1 "* ]] ||
        die "unknown target '$1'; the targets are ${amd_targets[*]} sm_90a"
}

# Prints the target of this machine's first GPU that is one of ours, or nothing.
gpu_target() {
    local version name
    if [[ -r /dev/kfd && -w /dev/kfd ]]; then
        while read -r _ version; do # 90010 is gfx90a
            printf -v name 'gfx%d%x%x' $((version / 10000)) $((version / 100 % 100)) $((version % 100))
            if [[ " ${amd_targets[*]} " == *" $name "* ]]; then echo "$name" && return; fi
        done < <(grep -hs gfx_target_version /sys/class/kfd/kfd/topology/nodes/*/properties)
    fi
    if have nvidia-smi && [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader) == 9.0* ]]; then
        echo sm_90a
    fi
}

# Prints the root of an installed ROCm 6.4 or later, or nothing.
installed_rocm() {
    local rocm=${ROCM_PATH:-/opt/rocm} major minor
    [[ -x $rocm/llvm/bin/clang++ && -r $rocm/share/hip/version ]] || return 0
    major=$(sed -n 's/^HIP_VERSION_MAJOR=//p' "$rocm/share/hip/version")
    minor=$(sed -n 's/^HIP_VERSION_MINOR=//p' "$rocm/share/hip/version")
    if ((major * 100 + minor >= 604)); then echo "$rocm"; fi
}

# Prints the target that can run natively: a GPU counts only with its toolkit.
native_target() {
    local gpu
    gpu=$(gpu_target)
    if [[ $gpu == sm_90a ]] && have nvcc || [[ $gpu == gfx* && -n $(installed_rocm) ]]; then
        echo "$gpu"
    fi
}

# Sets rocm and hip_compiler: the installed ROCm, or else the root that setup.sh assembles.
find_hip() {
    rocm=$(installed_rocm)
    rocm=${rocm:-$build/rocm}
    hip_compiler=$rocm/llvm/bin/clang++
}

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
    local source=$1 tree=$2 stamp=$2/configured fresh=()
    shift 2
    [[ ! -f $stamp || $(<"$stamp") != "$source $*" ]] || return 0
    say "Configuring ${tree#"$root"/}"
    # A cache is of no use if its first run was interrupted, or if the checkout has moved since.
    [[ -f $tree/build.ninja ]] && grep -qsFx "CMAKE_HOME_DIRECTORY:INTERNAL=$source" "$tree/CMakeCache.txt" ||
        fresh=(--fresh)
    rm -f "$stamp"
    mkdir -p "$tree"
    env CMAKE_{CXX,HIP,CUDA}_COMPILER_LAUNCHER="$root/script/cached.sh" \
        cmake -S "$source" -B "$tree" -G Ninja "${fresh[@]}" "$@" >"$tree/configure.log" 2>&1 ||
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
