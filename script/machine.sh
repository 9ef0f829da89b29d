# shellcheck shell=bash
# The targets, and which system, GPU and compiler this machine has. common.sh reads this file.

# Every chip and generic target with its family, from the library's table; and the AMD families.
declare -A family_of=()
known_targets=() amd_targets=()
while read -r name family; do
    known_targets+=("$name")
    family_of[$name]=$family
    [[ $name != "$family" || $name != gfx* ]] || amd_targets+=("$name")
done < <(sed -n 's/^ *CHIP("\([^"]*\)", *\([a-z0-9_]*\),.*/\1 \2/p' "$root/include/ck_tile/core/arch/chip.hpp")
unset name family

kfd_device=/dev/kfd
kfd_nodes=/sys/class/kfd/kfd/topology/nodes
default_rocm=/opt/rocm

is_target() { [[ -n $1 && -n ${family_of[$1]:-} ]]; }
require_target() { is_target "$1" || die "unknown target '$1'; the targets are ${known_targets[*]}"; }

release_name() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# Prints the mirror that this machine gets Debian from. If apt has no lists yet to tell it by, that is
# the first source of the suite.
debian_mirror() {
    {
        apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $(release_name)"
        apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $(release_name)" 'Component: main'
    } | sed -n 1p
}

# Prints a line "CHIP UUID" for each AMD GPU, in the driver's order.
amd_gpus() {
    local node version id
    [[ -r $kfd_device && -w $kfd_device ]] || return 0
    while read -r node; do
        # In a container, the nodes of other GPUs cannot be read.
        version=$(sed -n 's/^gfx_target_version //p' "$node" 2>/dev/null) || continue
        ((${version:-0} > 0)) || continue # a CPU
        id=$(sed -n 's/^unique_id //p' "$node")
        # 90010 is gfx90a.
        printf 'gfx%d%x%x GPU-%016x\n' $((version / 10000)) $((version / 100 % 100)) $((version % 100)) "${id:-0}"
    done < <(printf '%s\n' "$kfd_nodes"/*/properties | sort -V)
}

# visible_by VARIABLE: if that is set, passes on only the lines of amd_gpus that it lists by number
# or UUID. As in the runtime, an entry that names no GPU ends the list.
visible_by() {
    local gpus entries entry gpu
    [[ -v $1 ]] || { cat && return; }
    mapfile -t gpus
    IFS=', ' read -ra entries <<<"${!1}"
    for entry in "${entries[@]}"; do
        if [[ $entry =~ ^[0-9]{1,4}$ ]]; then
            gpu=${gpus[10#$entry]:-}
        else
            gpu=$(printf '%s\n' "${gpus[@]}" | grep -iF -m1 -- " $entry") || true
        fi
        [[ -n $gpu ]] || break
        echo "$gpu"
    done
}

# Prints the chip of the GPU that a program would use, supported or not, or nothing.
first_gpu() {
    local chip hip_list=HIP_VISIBLE_DEVICES
    [[ -v $hip_list ]] || hip_list=CUDA_VISIBLE_DEVICES
    chip=$(amd_gpus | visible_by ROCR_VISIBLE_DEVICES | visible_by $hip_list | sed -n '1s/ .*//p')
    if [[ -n $chip && ${HSA_OVERRIDE_GFX_VERSION:-} =~ ^([0-9]+)\.([0-9]+)\.([0-9]+)$ ]]; then
        printf -v chip 'gfx%d%x%x' "${BASH_REMATCH[@]:1}"
    fi
    # An NVIDIA GPU counts unless there is an AMD one that can run here.
    if { ! is_target "$chip" || [[ -z $(installed_rocm) ]]; } && has_sm_90a; then chip=sm_90a; fi
    echo "$chip"
}

has_sm_90a() {
    have nvidia-smi && [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader) == 9.0* ]]
}

# Prints the path of a ROCm root's compiler, or nothing. A distribution keeps it outside of the root's
# usual places, and its hipconfig knows where.
compiler_of() {
    local compiler
    for compiler in "$1"/{,lib/}llvm/bin/clang++; do
        if [[ -x $compiler ]]; then echo "$compiler" && return; fi
    done
    compiler=$("$1/bin/hipconfig" --hipclangpath 2>/dev/null)/clang++ || return 0
    [[ ! -x $compiler ]] || echo "$compiler"
}

# Prints the root of an installed ROCm 6.4 or later, or nothing. pip's ROCm knows its own root, and
# so does a distribution's.
installed_rocm() {
    local rocm=${ROCM_PATH:-$default_rocm} major minor
    if [[ -z ${ROCM_PATH:-} ]] && have rocm-sdk; then
        rocm=$(rocm-sdk path --root 2>/dev/null) || rocm=$default_rocm
    elif [[ -z ${ROCM_PATH:-} && ! -r $rocm/share/hip/version ]] && have hipconfig; then
        rocm=$(hipconfig --rocmpath 2>/dev/null) || rocm=$default_rocm
    fi
    [[ -r $rocm/share/hip/version && -n $(compiler_of "$rocm") ]] || return 0
    major=$(sed -n 's/^HIP_VERSION_MAJOR=//p' "$rocm/share/hip/version")
    minor=$(sed -n 's/^HIP_VERSION_MINOR=//p' "$rocm/share/hip/version")
    if ((major * 100 + minor >= 604)); then echo "$rocm"; fi
}

# Sets rocm and hip_compiler: the installed ROCm, or else the root that setup.sh assembles.
find_hip() {
    rocm=$(installed_rocm)
    hip_compiler=${rocm:+$(compiler_of "$rocm")}
    rocm=${rocm:-$build/rocm}
    hip_compiler=${hip_compiler:-$rocm/llvm/bin/clang++}
}

# Whether the compiler knows an AMD target. The one that setup.sh installs knows them all.
can_build() {
    local rocm
    rocm=$(installed_rocm)
    [[ -z $rocm ]] || "$(compiler_of "$rocm")" "--offload-arch=$1" --cuda-device-only -nogpuinc -nogpulib \
        -E -x hip /dev/null &>/dev/null
}

# Prints the target that the emulator runs when none is asked for.
emulated_target() { if can_build gfx950; then echo gfx950; else echo gfx942; fi; }

# Prints the target that can run natively: a GPU counts only with its toolkit.
native_target() {
    local gpu
    gpu=$(first_gpu)
    if [[ $gpu == sm_90a ]] && have nvcc || { [[ $gpu == gfx* && -n $(installed_rocm) ]] && is_target "$gpu"; }; then
        echo "$gpu"
    fi
}

# Whether code for an AMD target runs on this machine's GPU: its own, or its family's generic code.
runs_natively() {
    local gpu
    gpu=$(native_target)
    [[ -n $gpu ]] && [[ $1 == "$gpu" || ($1 == *-generic && ${family_of[$1]:-} == "${family_of[$gpu]}") ]]
}

# Says why this machine's GPU is not used, if it has one that is not.
explain_unused_gpu() {
    local gpu
    gpu=$(first_gpu)
    [[ -n $gpu && -z $(native_target) ]] || return 0
    if is_target "$gpu"; then
        say "There is a $gpu GPU, but not its toolkit (ROCm 6.4 or later, or nvcc)"
    else
        say "This machine's first GPU is a $gpu, which is not supported; the targets are ${known_targets[*]}." \
            "HIP_VISIBLE_DEVICES chooses another GPU"
    fi
}
