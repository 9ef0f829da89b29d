#!/usr/bin/env bash
# expect.sh --status=[STATUS] --output=[REGEX] COMMAND...
# Passes if COMMAND exits with STATUS (0) and prints a line that matches REGEX. A skip stays a skip.
expected=${1#--status=}
pattern=${2#--output=}
shift 2

output=$("$@" 2>&1)
status=$?
printf '%s\n' "$output"
((status == 77)) && exit 77
if ((status != (${expected:-0} & 255))); then
    echo "FAILED: the exit status is $status, not ${expected:-0}"
    exit 1
fi
grep -Eq -- "$pattern" <<<"$output" || { echo "FAILED: no line matches: $pattern"; exit 1; }
