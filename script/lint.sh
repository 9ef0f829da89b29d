#!/usr/bin/env bash
# script/lint.sh [--quick]
# Checks formatting, the layer rule and the Python, then runs clang-tidy, which --quick leaves out.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case $* in
'' | --quick) ;;
-h | --help) usage; exit ;;
*) die "unknown argument $*" ;;
esac

"$root/script/setup.sh" --tests --lint "${amd_targets[@]}"
cd "$root"
say "clang-format, layers, ruff and mypy"
git ls-files -z '*.hpp' '*.cpp' '*.hip' | xargs -0 clang-format-22 --dry-run --Werror
script/check_layers.py
build/lint/bin/ruff format --check --quiet
build/lint/bin/ruff check --quiet
build/lint/bin/mypy
(($# == 0)) || exit 0

say "clang-tidy"
find_hip
configure "$root" "$build/tidy" "-DGPU_TARGETS=${amd_targets[*]}" -DCK_TILE_INSTANCES=smoke
ninja -C "$build/tidy" build.ninja >/dev/null
script/tidy.py --rocm "$rocm" --tree "$build/emulator" --tree "$build/tidy"
