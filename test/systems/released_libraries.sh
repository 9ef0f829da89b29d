#!/usr/bin/env bash
# Once Debian 14's device libraries are too new for clang 22, the set-up takes Debian 13's. They serve
# every chip, and give the same machine code.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

need_assembled_rocm
rm -rf "$work/rocm"
expect 0 rocm-device-libs-17 "$root/script/rocm/assemble.sh" "$work/rocm" 17

# machine_code ROCM CHIP SOURCE [FLAG...]
machine_code() {
    "$1/llvm/bin/clang++" -std=c++20 -O3 "-I$root/include" "--offload-arch=$2" "-DCK_TILE_TARGETS=$2" \
        -Wno-unused-command-line-argument --cuda-device-only -S -x hip "${@:3}" -o - | grep -E '^\s+[a-z]'
}

for chip in "${known_targets[@]}"; do
    [[ $chip != gfx* ]] || "$work/rocm/llvm/bin/clang++" "--offload-arch=$chip" -nogpuinc --cuda-device-only \
        -c -x hip /dev/null -o "$work/empty.o"
done
for pair in gfx950:fmha_fwd gfx1201:fmha_bwd gfx1151:gemm; do
    chip=${pair%:*} source=$root/example/quickstart/${pair#*:}.hip
    machine_code "$rocm" "$chip" "$source" >"$work/usual.s"
    machine_code "$work/rocm" "$chip" "$source" >"$work/released.s"
    cmp "$work/usual.s" "$work/released.s"
    echo "$pair: the same $(wc -l <"$work/usual.s") instructions"
done
