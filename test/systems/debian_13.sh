#!/usr/bin/env bash
# On a bare Debian 13, the README's commands set everything up without ROCm.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ $(release_name) == trixie ]] || die "this is not Debian 13"
expect 0 "All are verified" script/run.sh
script/run.sh gfx942 example/quickstart/fmha_fwd.hip

script/setup.sh --tests gfx942
configure "$root" "$work/tests" -DGPU_TARGETS=gfx942
compile "$work/tests" test_ck_tile_chips
ctest --test-dir "$work/tests" --output-on-failure --no-tests=error -R '^test_ck_tile_(chips|scripts)$'
