#!/usr/bin/env bash
# expect_compile_error.sh TEXT COMPILER [ARGUMENT...]
# Passes if the compiler fails in under 30 lines and its first error contains TEXT.
text=$1
shift

fail() { echo "FAILED: $1"; exit 1; }

output=$("$@" 2>&1) && fail "it compiled"
printf '%s\n' "$output"
first=$(grep -m1 -E '\berror( #[0-9A-Z-]+)?:' <<<"$output")
[[ $first == *"$text"* ]] || fail "the first error does not say: $text"
lines=$(wc -l <<<"$output")
((lines < 30)) || fail "the compiler printed $lines lines; the limit is 29"
