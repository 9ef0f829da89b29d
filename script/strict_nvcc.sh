#!/usr/bin/env bash
# strict_nvcc.sh NVCC [ARGUMENT...]
# Runs nvcc, and fails if ptxas serialised wgmma or ignored setmaxnreg. Either costs much of a
# kernel's speed, and ptxas reports it only as information.
output=$("$@" 2>&1)
status=$?
[[ -z $output ]] || printf '%s\n' "$output" >&2
if ((status == 0)) && grep -Eq '\(C7508\)|\(C75[0-9]+\).*serialized' <<<"$output"; then
    echo "error: ptxas gave up an optimisation that the kernels depend on (C75xx above)" >&2
    # Without its output, the next build compiles the file again.
    while (($# > 1)) && [[ $1 != -o ]]; do shift; done
    [[ $1 != -o || ! -f $2 ]] || rm -- "$2"
    exit 1
fi
exit $status
