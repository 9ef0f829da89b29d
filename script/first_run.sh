#!/usr/bin/env bash
# script/first_run.sh
# For the owner of an AMD GPU: probes the hardware facts that the library assumes, runs the tests,
# times the operators, and writes it all to build/first_run.txt. Please send that file back.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case $* in
'') ;;
-h | --help) usage; exit ;;
*) die "unknown argument $*" ;;
esac

target=$(native_target)
if [[ $target != gfx* ]]; then
    explain_unused_gpu
    die "this needs an AMD GPU and ROCm 6.4 or later. Without them, script/test.sh runs on the emulator"
fi
report=$build/first_run.txt failed=()

# step TITLE COMMAND...: a failure is recorded, and the other steps still run.
step() {
    printf '\n==== %s\n' "$1" | tee -a "$report"
    "${@:2}" 2>&1 | tee -a "$report" || failed+=("$1")
}

describe_machine() {
    find_hip
    echo "Target: $target"
    echo "Commit: $(git -C "$root" describe --always --dirty)"
    uname -srm
    cat "$rocm/share/hip/version"
    "$hip_compiler" --version
}

benchmark() {
    local tree=$build/benchmark-$target
    configure "$root" "$tree" "-DGPU_TARGETS=$target" -DBUILD_TESTING=OFF &&
        compile "$tree" benchmark &&
        python3 "$root/script/benchmark.py" "$tree" --output "$tree/benchmark"
}

mkdir -p "$build"
: >"$report"
step Machine describe_machine
step Probes "$root/script/run.sh" "$target" probes
step Tests env "GPU_TARGETS=$target" "$root/script/test.sh"
step Examples "$root/script/run.sh"
if python3 -c 'import torch; assert torch.version.hip' 2>/dev/null; then
    step Benchmark benchmark
else
    step Benchmark echo "Skipped: its peers come from a ROCm build of PyTorch. The examples above have our own times."
fi
step Summary echo "Failed: ${failed[*]:-nothing}"
say "Please send back $report"
((${#failed[@]} == 0))
