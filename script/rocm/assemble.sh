#!/usr/bin/env bash
# script/rocm/assemble.sh FOLDER [LLVM]
# Makes a ROCm root for Debian's clang 22, on a Debian whose own HIP is too old. Its device libraries
# are the newest that were built by that version of LLVM or an earlier one.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

(($# == 1 || $# == 2)) || { usage >&2; exit 2; }
folder=$(realpath -m "$1") newest_llvm=${2:-22}
work=$folder.partial
[[ ! -e $folder ]] || die "$folder is there already"

# No released Debian has HIP 6, so the headers are Debian 14's, in whichever version it has. Its device
# libraries will outgrow clang 22, but Debian 13 is released and keeps its own. The packages are
# fetched with an apt state of their own and unpacked, which leaves the system as it was.
download() {
    local mirror suite device_libraries
    mkdir -p "$work"/{lists/partial,cache,empty}
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || die "apt knows no Debian mirror; run apt-get update and try again"
    for suite in forky trixie; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$work/sources.list"
    local apt=(-qq "-oDir::Etc::SourceList=$work/sources.list" "-oDir::Etc::SourceParts=$work/empty"
        "-oDir::State::Lists=$work/lists" "-oDir::Cache=$work/cache" -oDir::State::status=/dev/null
        -oAPT::Default-Release=forky -oAcquire::Languages=none -oAcquire::Retries=3 "-oAPT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" update --error-on=any ||
        die "apt cannot use forky and trixie from $mirror. If a Release file is expired or not yet valid, that mirror is stale or this machine's clock is wrong. Mend that, or install ROCm"
    # Their name carries the LLVM version they were built by, and clang reads none newer than itself.
    device_libraries=$(apt-cache "${apt[@]:1}" pkgnames rocm-device-libs- |
        awk -F- -v "newest=$newest_llvm" '$4 + 0 > 0 && $4 <= newest' | sort -V | tail -n 1)
    [[ -n $device_libraries ]] || die "Debian has no rocm-device-libs for LLVM $newest_llvm; install ROCm"
    say "Unpacking Debian's libamdhip64-dev and $device_libraries into ${folder#"$root"/}"
    (cd "$work" && apt-get "${apt[@]}" download libamdhip64-dev "$device_libraries")
    for package in "$work"/*.deb; do dpkg -x "$package" "$work/unpacked"; done
}

# clang wants a file that holds the chip's number. Libraries that are older than a chip treat it as they
# do the last that they know of its kind, so that one's file serves. The same goes for the ABI.
stand_in_for_newer_chips() {
    local chip known
    for chip in "${known_targets[@]}"; do
        case $chip in
        gfx9*) known=942 ;;
        gfx10*) known=1030 ;;
        gfx*) known=1100 ;;
        *) continue ;;
        esac
        [[ -e $1/oclc_isa_version_${chip#gfx}.bc ]] || ln -s "oclc_isa_version_$known.bc" "$1/oclc_isa_version_${chip#gfx}.bc"
    done
    [[ -e $1/oclc_abi_version_600.bc ]] || ln -s oclc_abi_version_500.bc "$1/oclc_abi_version_600.bc"
}

rm -rf "$work"
download
mkdir -p "$work"/root/{include,share/hip,amdgcn,llvm/bin,lib/cmake/hip-lang}
mv "$work/unpacked/usr/include/hip" "$work/root/include/"
cp "$(find "$work/unpacked" -path '*/hip/version' -print -quit)" "$work/root/share/hip/"
mv "$(dirname "$(find "$work/unpacked" -name ockl.bc -type f -print -quit)")" "$work/root/amdgcn/bitcode"
stand_in_for_newer_chips "$work/root/amdgcn/bitcode"
cat "$root/script/rocm/wavefront_size.h" >>"$work/root/include/hip/hip_version.h"
cp "$root/script/rocm/hip-lang-config.cmake" "$work/root/lib/cmake/hip-lang/"
cp "$root/script/rocm/clang++" "$work/root/llvm/bin/"
ln -s ../../emulator/lib/libamdhip64.so{,.6} "$work/root/lib/"
mv "$work/root" "$folder"
rm -rf "$work"
