# shellcheck shell=bash
# What these tests share. The first argument of each is the folder to work in.
source "$(dirname "${BASH_SOURCE[0]}")/../../script/common.sh"

work=$(realpath -m "${1:?the first argument is a folder to work in}")
mkdir -p "$work"

skip() { echo "skipped: $*" && exit 77; }

# expect STATUS REGEX COMMAND...
expect() { "$root/test/support/expect.sh" "--status=$1" "--output=$2" "${@:3}"; }

install_packages() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_environment FOLDER PACKAGE...
conda_environment() {
    have micromamba || skip "it needs micromamba, for conda-forge's ${*:2}"
    [[ -d $1 ]] || micromamba create -y -q -c conda-forge -p "$@"
}

# Sets rocm to the root that script/setup.sh assembles.
need_assembled_rocm() {
    find_hip
    [[ $rocm == "$build/rocm" && -d $rocm ]] || skip "it needs build/rocm, which is only made without ROCm"
}

# smoke_tests TARGET COMPILER [FLAG...]: with that compiler, the target's smoke tests pass, and the
# quickstarts compile for the other families.
smoke_tests() {
    local target=$1 compiler=$work/clang++ family source
    shift
    printf '#!/usr/bin/env bash\nexec %s--end-no-unused-arguments "$@"\n' \
        "$(printf '%q ' "$1" --start-no-unused-arguments "${@:2}")" >"$compiler"
    chmod +x "$compiler"
    configure "$root" "$work/tree" "-DGPU_TARGETS=$target" -DCK_TILE_INSTANCES=smoke -DCK_TILE_HOST_TESTS=OFF \
        -DCK_TILE_WERROR=ON "-DCMAKE_CXX_COMPILER=$compiler" "-DCMAKE_HIP_COMPILER=$compiler"
    compile "$work/tree"
    ctest --test-dir "$work/tree" --output-on-failure --no-tests=error -L SMOKE_TEST
    for family in "${amd_targets[@]}"; do
        [[ $family != "$target" ]] || continue
        for source in "$root"/example/quickstart/{gemm,fmha_fwd,fmha_bwd}.hip; do
            say "Compiling ${source##*/} for $family"
            "$compiler" -std=c++20 -O3 -Wall -Werror "-I$root/include" "--offload-arch=$family" \
                "-DCK_TILE_TARGETS=$family" --cuda-device-only -c -x hip "$source" -o "$work/quickstart.o"
        done
    done
}
