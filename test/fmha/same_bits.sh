#!/usr/bin/env bash
# same_bits.sh TARGET waves|workgroups PROGRAM [FLAG...]
# Verifies an example's results on ck-emu, then requires the same bits under other schedules.
set -euo pipefail
target=$1 varied=$2
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

schedules=("--workgroup-order reverse" "--workgroup-order seeded --wave-order seeded --seed "{1,2})
if [[ $varied == waves ]]; then
    schedules=("--wave-"{ahead,behind}" "{0..7}" --async-landing "{issue,wait})
fi

"$CK_TILE_EMULATOR" --arch "$target" --all-paths -- "$@" -save="$folder/expected"
for schedule in "${schedules[@]}"; do
    read -ra flags <<<"$schedule"
    "$CK_TILE_EMULATOR" --arch "$target" --threads 1 "${flags[@]}" -- "$@" -v=0 -save="$folder/actual" >/dev/null
    cmp -s "$folder/expected" "$folder/actual" || { echo "the results differ under $schedule"; exit 1; }
done
