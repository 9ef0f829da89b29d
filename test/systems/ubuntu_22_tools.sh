#!/usr/bin/env bash
# Ubuntu 22.04's CMake 3.22 and g++ 11 build the examples, and a project that uses the package.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

have g++-11 || skip "it needs g++-11"
conda_environment "$work/tools" cmake=3.22
mkdir -p "$work/bin"
ln -sf "$work"/tools/bin/{cmake,ctest} "$work/bin"
PATH=$work/bin:$PATH
find_hip
# There, the HIP compiler too has only GCC 11's C++ library.
tools=(-DCMAKE_CXX_COMPILER=g++-11 "-DCMAKE_HIP_COMPILER=$hip_compiler"
    "-DCMAKE_HIP_FLAGS=--gcc-install-dir=$(dirname "$(g++-11 -print-libgcc-file-name)")")

rm -rf "$work"/{tree,prefix,consumer,strict}
configure "$root" "$work/tree" -DGPU_TARGETS=gfx942 -DCK_TILE_INSTANCES=demo "${tools[@]}"
compile "$work/tree" tile_example_fmha_fwd tile_example_gemm_universal
expect 0 valid:y "$root/script/on_target.sh" gfx942 "$work/tree/bin/tile_example_fmha_fwd" -b=1 -h=2 -s=70 -d=128 -prec=bf16 -v=1
expect 0 valid:y "$root/script/on_target.sh" gfx942 "$work/tree/bin/tile_example_gemm_universal" -m=70 -n=64 -k=72 -prec=bf16 -v=1
expect 1 "CK_TILE_WERROR needs CMake 3.24" cmake -S "$root" -B "$work/strict" -G Ninja -DGPU_TARGETS=gfx942 -DCK_TILE_WERROR=ON

cmake --install "$work/tree" --prefix "$work/prefix" >/dev/null
configure "$root/test/install/consumer" "$work/consumer" "-DLANGUAGE=HIP" -DSOURCE=attention.hip -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_HIP_ARCHITECTURES=gfx942 "-DCMAKE_PREFIX_PATH=$work/prefix" "${tools[@]}"
compile "$work/consumer"
"$root/script/on_target.sh" gfx942 "$work/consumer/program"
