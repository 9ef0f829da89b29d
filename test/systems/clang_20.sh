#!/usr/bin/env bash
# The smoke tests with clang 20, which ROCm 7.0's compiler is made from.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

need_assembled_rocm
conda_environment "$work/compiler" clangxx=20 lld=20
conda_environment "$work/libraries" --no-deps rocm-device-libs=6.4.3
# conda-forge's clang comes without the offload bundler, and is set up for its own C library.
ln -sf "$(command -v clang-offload-bundler-22)" "$work/compiler/bin/clang-offload-bundler"
smoke_tests gfx942 "$work/compiler/bin/clang++" --no-default-config "--target=$(g++ -dumpmachine)" \
    "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")" "--rocm-path=$rocm" -isystem "$rocm/include" \
    "--rocm-device-lib-path=$work/libraries/lib/amdgcn/bitcode"
