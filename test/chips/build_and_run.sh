#!/usr/bin/env bash
# build_and_run.sh "DEVICE..." COMPILER [ARGUMENT...]
# Builds a program, which must succeed on each emulated DEVICE. On a !DEVICE it must fail, and say
# that it was not built for that chip. A compiler that is too old for the target is a skip.
set -euo pipefail
read -ra devices <<<"$1"
shift
program=$(mktemp)
trap 'rm -f "$program"' EXIT

if ! output=$("$@" -o "$program" 2>&1); then
    echo "$output"
    grep -qE 'invalid target ID|unsupported HIP gpu architecture|cannot find ROCm device library for' \
        <<<"$output" && exit 77
    exit 1
fi
for device in "${devices[@]}"; do
    echo "On $device:"
    if [[ $device == !* ]]; then
        output=$("$CK_TILE_EMULATOR" --arch "${device#!}" -- "$program" 2>&1) && exit 1
        echo "$output"
        [[ $output == *"the device is ${device#!}, which this program was not built for"* ]] || exit 1
    else
        "$CK_TILE_EMULATOR" --arch "$device" -- "$program"
    fi
done
