#!/usr/bin/env bash
# script/setup.sh [--tests] [--lint] [TARGET...]
# Installs what is missing to build and run for the targets: by default this machine's GPU, or else
# the AMD targets on ck-emu. Apart from system packages, everything goes under build/.
#   --tests  also what the tests need
#   --lint   also the formatters and linters
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

packages=()

# need PACKAGE PROBE: asks for PACKAGE unless PROBE, a command or an absolute path, is there.
need() { [[ $2 == /* && -e $2 ]] || have "$2" || packages+=("$1"); }
need_header() { [[ -e /usr/local/include/$2 ]] || need "$1" "/usr/include/$2"; }

install_packages() {
    local stamp=$build/installing as_root=()
    # After an interruption a package's files can be there although dpkg has not finished with it.
    [[ ! -f $stamp ]] || mapfile -t -O ${#packages[@]} packages <"$stamp"
    ((${#packages[@]})) || return 0
    mapfile -t packages < <(printf '%s\n' "${packages[@]}" | sort -u)
    have apt-get || die "install your system's equivalents of these Debian packages: ${packages[*]}"
    if ((EUID != 0)); then
        have sudo || die "run this as root first: apt-get install ${packages[*]}"
        as_root=(sudo)
    fi
    say "Installing with apt-get: ${packages[*]}"
    as_root+=(env DEBIAN_FRONTEND=noninteractive)
    [[ ! -f $stamp ]] || "${as_root[@]}" dpkg --configure -a || true
    "${as_root[@]}" apt-get update -qq || say "apt-get update failed for some source; going on"
    apt-get install --simulate --fix-broken "${packages[@]}" >/dev/null ||
        die "apt cannot install these; LLVM 22 is in Debian 13, in Debian 12's security suite and at apt.llvm.org. Missing: ${packages[*]}"
    printf '%s\n' "${packages[@]}" >"$stamp"
    "${as_root[@]}" apt-get install -y -q --fix-broken --no-install-recommends "${packages[@]}"
    rm "$stamp"
}

# As a FILEPATH, a compiler that the user gives by name would be looked for in the current folder.
write_toolchain_file() {
    local text="# Written by script/setup.sh. Other projects can use it too: cmake --toolchain FILE.
set(CMAKE_CXX_COMPILER [[$hip_compiler]] CACHE STRING \"C++ compiler\")
set(CMAKE_HIP_COMPILER [[$hip_compiler]] CACHE STRING \"HIP compiler\")"
    [[ -f $build/toolchain.cmake && $(<"$build/toolchain.cmake") == "$text" ]] ||
        echo "$text" >"$build/toolchain.cmake"
}

build_emulator() {
    [[ -x $build/emulator/bin/ck-emu ]] || say "Building ck-emu, which runs AMD machine code on the CPU"
    configure "$root/emulator" "$build/emulator" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_CXX_COMPILER=clang++-22 "-DROCM_PATH=$rocm"
    compile "$build/emulator"
}

install_linters() {
    cmp -s "$root/script/lint-requirements.txt" "$build/lint/requirements.txt" && return
    say "Installing into build/lint with pip: $(xargs <"$root/script/lint-requirements.txt")"
    python3 -m venv --clear "$build/lint"
    "$build/lint/bin/pip" install -q --disable-pip-version-check -r "$root/script/lint-requirements.txt"
    cp "$root/script/lint-requirements.txt" "$build/lint/requirements.txt"
}

main() {
    local tests=0 lint=0 targets=() amd=0 emulator=0 argument
    for argument; do
        case $argument in
        --tests) tests=1 ;;
        --lint) lint=1 ;;
        -h | --help) usage && return ;;
        -*) die "unknown option $argument" ;;
        *) require_target "$argument" && targets+=("$argument") ;;
        esac
    done
    ((${#targets[@]})) || targets=("$(native_target)")
    [[ -n ${targets[0]} ]] || { explain_unused_gpu && targets=("$(emulated_target)"); }
    for argument in "${targets[@]}"; do
        if [[ $argument == sm_90a ]]; then
            have nvcc || die "sm_90a needs nvcc, of CUDA 13, on PATH"
        else
            amd=1
            can_build "$argument" || die "the compiler of $(installed_rocm) is too old for $argument"
            runs_natively "$argument" || emulator=1
        fi
    done
    find_hip

    need cmake cmake
    need ninja-build ninja
    need g++ g++
    need_header nlohmann-json3-dev nlohmann/json.hpp
    if ((amd)) && [[ $rocm == "$build/rocm" ]]; then
        [[ $(release_name) =~ ^(bookworm|trixie)$ ]] ||
            die "install ROCm 6.4 or later (AMD's, or your system's hipcc and HIP headers; ROCM_PATH names its root). Only on Debian 12 and 13 can this script do without it"
        need lld-22 ld.lld-22
        need clang-tools-22 clang-offload-bundler-22
    fi
    if ((emulator)); then
        need clang-22 clang++-22
        need llvm-22-dev /usr/include/llvm-22/llvm/MC/MCInst.h
    fi
    if ((tests)); then
        need_header libgtest-dev gtest/gtest.h
        need_header librandom123-dev Random123/philox.h
        need python3 python3
        need git git
        need ccache ccache
        ((!emulator)) || need llvm-22-tools FileCheck-22
    fi
    if ((lint)); then
        need clang-format-22 clang-format-22
        need clang-tidy-22 clang-tidy-22
        python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
        need python3-dev "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
    fi
    install_packages

    if ((amd)); then
        [[ -d $rocm ]] || "$root/script/rocm/assemble.sh" "$rocm"
        write_toolchain_file
    fi
    ((!emulator)) || build_emulator
    ((!lint)) || install_linters
}

locked setup main "$@" >&2
