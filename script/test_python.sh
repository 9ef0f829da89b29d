#!/usr/bin/env bash
# script/test_python.sh [--all] [TARGET] [-- PYTEST ARGUMENT...]
# Builds the Python package on the smoke instances and tests it under ck-emu; --all adds the long
# tests, and installs compressed-tensors for them. micromamba brings conda-forge's pytorch-cpu into
# build/pytorch, which takes about 1 GB.
# On a GPU, run `pip install . && pytest python` instead.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

target='' selection=(-m 'not regression')
while (($#)); do
    case $1 in
    --all) selection=() ;;
    -h | --help) usage; exit ;;
    --) shift; break ;;
    gfx*) require_target "$1"; target=$1 ;;
    *) die "unknown argument $1" ;;
    esac
    shift
done
target=${target:-$(emulated_target)}
environment=$build/pytorch
python=$environment/bin/python

pip_install() {
    "$python" -m pip install --quiet --no-compile --disable-pip-version-check --root-user-action=ignore "$@"
}

install_pytorch() {
    local from_conda=(python=3.12 pip 'pytorch-cpu=2.13.*=cpu_generic*')
    local from_pip=(nanobind==3.1.0 'pytest>=8' transformers==5.27.1)
    local stamp=$environment/installed wanted="${from_conda[*]} ${from_pip[*]}"
    [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]] || return 0
    have micromamba || die "this needs micromamba, which brings PyTorch from conda-forge"
    say "Installing into build/pytorch: $wanted"
    rm -rf "$environment"
    # Python compiles the few modules that it imports sooner than these would compile them all.
    micromamba create --yes --quiet --no-pyc --root-prefix "$build/micromamba" --prefix "$environment" \
        --channel conda-forge "${from_conda[@]}"
    pip_install "${from_pip[@]}"
    rm -rf "$build/micromamba"
    echo "$wanted" >"$stamp"
}

build_package() {
    if ! grep -qsFx "CK_TILE_PYTHON:STRING=$python" "$tree/CMakeCache.txt" || [[ ! -d $tree/python/ck_tile ]]; then
        cmake -S "$root" -B "$tree" "-DCK_TILE_PYTHON=$python" >"$tree/configure.log" 2>&1 ||
            { cat "$tree/configure.log" >&2; die "CMake failed"; }
    fi
    compile "$tree" benchmark
}

"$root/script/setup.sh" "$target"
emulator=${CK_TILE_EMULATOR:-$build/emulator/bin/ck-emu}
[[ -x $emulator ]] || die "there is no ck-emu, as this machine has a $target. Run: pip install . && pytest python"
locked pytorch install_pytorch
((${#selection[@]})) || locked pytorch pip_install compressed-tensors==0.21.0

# The tree of script/test.sh has the kernels already.
tree=$build/test-amd
if ! grep -qsE -- "-DGPU_TARGETS=([^ ]*,)?$target[, ]" "$tree/configured"; then
    tree=$build/python-$target
    locked "${tree##*/}" configure "$root" "$tree" "-DGPU_TARGETS=$target" -DCK_TILE_INSTANCES=smoke \
        -DBUILD_TESTING=OFF "-DCK_TILE_PYTHON=$python"
fi
say "Building the Python package in ${tree#"$root"/}"
locked "${tree##*/}" build_package

cd "$root"
read -ra flags <<<"${CK_EMU_FLAGS:-}"
# PyTorch's idle threads would spin while the emulator needs the cores.
PYTHONPATH=$tree/python OMP_NUM_THREADS=1 exec "$emulator" --arch "$target" "${flags[@]}" -- \
    "$python" -m pytest -q -o "cache_dir=$build/pytest" "${selection[@]}" "${@:-python}"
