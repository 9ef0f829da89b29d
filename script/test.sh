#!/usr/bin/env bash
# script/test.sh [--all]
# Sets up, builds and runs the smoke tests; --all adds every kernel instance and the regression tests.
#
# The targets are those in $GPU_TARGETS, else this machine's GPU, else all six AMD families on ck-emu
# and, if there is an nvcc, sm_90a as far as it goes without a GPU.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

instances=smoke goals=(smoke_programs) labels=(-L SMOKE_TEST)
for argument; do
    case $argument in
    --all) instances=all goals=(all tests) labels=() ;;
    -h | --help) usage; exit ;;
    *) die "unknown argument $argument" ;;
    esac
done

IFS=';, ' read -ra targets <<<"${GPU_TARGETS:-$(native_target)}"
if ((${#targets[@]} == 0)); then
    explain_unused_gpu
    for target in "${amd_targets[@]}"; do
        if can_build "$target"; then targets+=("$target"); else say "Leaving out $target: the compiler is too old"; fi
    done
    if have nvcc; then targets+=(sm_90a); else say "Leaving out sm_90a: there is no nvcc"; fi
fi
"$root/script/setup.sh" --tests "${targets[@]}"

# test_tree NAME TARGETS HOST_TESTS
test_tree() {
    local tree=$build/test-$1
    configure "$root" "$tree" "-DGPU_TARGETS=$2" "-DCK_TILE_HOST_TESTS=$3" "-DCK_TILE_INSTANCES=$instances" \
        "-DCK_TILE_LANE_TABLES=${CK_TILE_LANE_TABLES:-}" "-DCK_TILE_WERROR=${CK_TILE_WERROR:-OFF}"
    say "Building for $2"
    compile "$tree" "${goals[@]}"
    ctest --test-dir "$tree" -j "$(nproc)" --output-on-failure --no-tests=error "${labels[@]}"
}

# The AMD targets share one binary, and so one host pass and one build of all plain C++.
amd=$(printf '%s\n' "${targets[@]}" | sed /sm_90a/d | paste -sd,)
host_tests=ON
if [[ -n $amd ]]; then
    locked test-amd test_tree amd "$amd" ON
    host_tests=OFF
fi
if [[ " ${targets[*]} " == *' sm_90a '* ]]; then
    locked test-sm_90a test_tree sm_90a sm_90a $host_tests
fi
