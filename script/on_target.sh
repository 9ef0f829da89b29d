#!/usr/bin/env bash
# on_target.sh TARGET PROGRAM [ARGUMENT...]
# Runs a built program on this machine's GPU if that is a TARGET, and otherwise on ck-emu with
# $CK_EMU_FLAGS. There is no emulator for sm_90a: without that GPU the exit status is 77, a skip.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

(($# >= 2)) || { usage >&2; exit 2; }
target=$1
shift
if [[ $target == sm_90a ]]; then
    ! has_sm_90a || exec "$@"
    echo "${1##*/} was built but not run: sm_90a needs an H100 or H200, and ck-emu runs only AMD targets" >&2
    exit 77
fi
! runs_natively "$target" || exec "$@"

emulator=${CK_TILE_EMULATOR:-$build/emulator/bin/ck-emu}
[[ -x $emulator ]] || die "there is no $target GPU and no ck-emu; run script/setup.sh $target"
read -ra flags <<<"${CK_EMU_FLAGS:-}"
exec "$emulator" --arch "$target" "${flags[@]}" -- "$@"
