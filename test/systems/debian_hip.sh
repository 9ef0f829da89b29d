#!/usr/bin/env bash
# With Debian's own HIP, which has AMD's runtime and CMake packages: the README's commands, hipcc,
# find_package, and what a program says without a GPU.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
no_gpu="no AMD GPU was found.*ck-emu"

expect 2 "install ROCm 6.4 or later" script/run.sh
install_packages hipcc libamdhip64-dev
expect 0 "All are verified" script/run.sh
[[ ! -e build/rocm ]] || die "the set-up did not use Debian's HIP"
script/run.sh gfx942 example/quickstart/fmha_fwd.hip
expect -2 "$no_gpu" build/gfx950/bin/tile_example_gemm_universal
expect 2 "needs an AMD GPU" script/first_run.sh

script/setup.sh --tests gfx942
configure "$root" "$work/tests" -DGPU_TARGETS=gfx942 -DCMAKE_CXX_COMPILER=hipcc
compile "$work/tests" test_ck_tile_chips
ctest --test-dir "$work/tests" --output-on-failure --no-tests=error -R '^test_ck_tile_(chips|scripts)$'

hipcc -std=c++20 -O3 -I include --offload-arch=gfx1151 example/quickstart/gemm.hip -o "$work/gemm"
script/on_target.sh gfx1151 "$work/gemm"

# The default prefix, with a second ck_tile where ROCm has its headers.
cmake -S . -B build/package -G Ninja -DCK_TILE_INSTALL_EMULATOR=ON
cmake --install build/package >/dev/null
mkdir -p /usr/include/ck_tile/core/arch
echo "#error ROCm's header was found" >/usr/include/ck_tile/core/arch/convert.hpp
cmake -S test/install/consumer -B "$work/language" -G Ninja -DLANGUAGE=HIP -DSOURCE=small_kernel.hip \
    -DCMAKE_HIP_ARCHITECTURES=gfx1151 -DEMULATED_ARCH=gfx1151
cmake --build "$work/language"
ctest --test-dir "$work/language" --output-on-failure --no-tests=error
expect 2 "$no_gpu" "$work/language/program"

cmake -S test/systems/hipcc_consumer -B "$work/hipcc" -G Ninja -DCMAKE_CXX_COMPILER=hipcc -DGPU_TARGETS=gfx1201
cmake --build "$work/hipcc"
ck-emu --arch gfx1201 -- "$work/hipcc/program"
