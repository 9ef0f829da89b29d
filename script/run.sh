#!/usr/bin/env bash
# script/run.sh                           attention and a GEMM, verified, on the GPU or the emulator
# script/run.sh TARGET PROGRAM [FLAG...]  builds and runs tile_example_PROGRAM; -help lists its flags
# script/run.sh TARGET FILE.hip [ARG...]  compiles your file against the library and runs it
#
# TARGET is a chip of docs/building.md, such as gfx942, gfx1151 or sm_90a. Whatever is missing is set
# up first. $CK_EMU_FLAGS goes to ck-emu, and $HIPFLAGS or $CUDAFLAGS to the compiler of a FILE.hip.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# build_examples INSTANCES PROGRAM...
build_examples() {
    local instances=$1 program known
    shift
    # Going back to a few instances would only take kernels out of programs that are already built.
    if grep -qsx 'CK_TILE_INSTANCES:STRING=all' "$tree/CMakeCache.txt" &&
        ls "${@/#/"$tree"/bin/tile_example_}" &>/dev/null; then
        instances=all
    fi
    configure "$root" "$tree" "-DGPU_TARGETS=$target" "-DCK_TILE_INSTANCES=$instances" -DBUILD_TESTING=OFF
    ninja -C "$tree" build.ninja >/dev/null
    known=$(ninja -C "$tree" -t targets all | sed -n 's|^bin/tile_example_\([^:]*\):.*|\1|p' | sort | xargs)
    for program; do
        [[ " $known " == *" $program "* ]] || die "unknown program '$program'; $target has: $known"
    done
    compile "$tree" "${@/#/tile_example_}"
}

# build_file SOURCE PROGRAM
build_file() {
    local flags common=(-std=c++20 -O3 "-I$root/include" "-DCK_TILE_TARGETS=$target" -o "$2")
    say "Compiling $1 for $target"
    mkdir -p "$tree/bin"
    if [[ $target == sm_90a ]]; then
        read -ra flags <<<"${CUDAFLAGS:-}"
        nvcc -gencode=arch=compute_90a,code=sm_90a "${common[@]}" "${flags[@]}" -x cu "$1"
    else
        read -ra flags <<<"${HIPFLAGS:-}"
        find_hip
        # Checks add instructions, so a run that counts them goes without.
        [[ $(native_target) == "$target" || ${CK_EMU_FLAGS:-} =~ --(summary|report|estimate) ]] ||
            common+=(-DCK_TILE_CHECKS)
        # Line tables change no instruction, and let the emulator's findings name a source line.
        "$hip_compiler" "--offload-arch=$target" -gline-tables-only "${common[@]}" \
            "${flags[@]}" -x hip "$1" "-L$rocm/lib" -Xlinker "-rpath=$rocm/lib"
    fi >&2
}

run() { "$root/script/on_target.sh" "$target" "$@"; }

run_main_job() {
    local attention=(-b=2 -h=16 -s=1024) gemm=(-m=2048 -n=2048 -k=2048)
    target=$(native_target)
    if [[ -n $target ]]; then
        say "Using this machine's $target GPU"
    else
        explain_unused_gpu
        target=$(emulated_target)
        say "Using $target on the emulator, which checks results and shows no speed"
        attention=(-b=1 -h=4 -s=300) gemm=(-m=500 -n=384 -k=520)
    fi
    tree=$build/$target
    "$root/script/setup.sh" "$target"
    locked "$target" build_examples demo fmha_fwd fmha_bwd gemm_universal
    say "Attention: causal, grouped queries, bf16"
    run "$tree/bin/tile_example_fmha_fwd" "${attention[@]}" -h_k=2 -d=128 -mask=1 -prec=bf16 -v=1
    say "Attention with dropout, forward and backward"
    run "$tree/bin/tile_example_fmha_bwd" "${attention[@]}" -h_k=2 -d=128 -mask=1 -prec=bf16 -p_drop=0.1 -v=1
    say "GEMM: bf16"
    run "$tree/bin/tile_example_gemm_universal" "${gemm[@]}" -prec=bf16 -v=1
    say "All are verified. Next, try: script/run.sh $target fmha_fwd -help"
}

case $#:${1:-} in
0:) run_main_job; exit ;;
*:-h | *:--help) usage; exit ;;
1:*) usage >&2; exit 2 ;;
esac

target=$1 what=$2
shift 2
require_target "$target"
tree=$build/$target
if [[ $what == *.* ]]; then
    [[ -f $what ]] || die "there is no file '$what'"
    program=${what##*/}
    program=$tree/bin/${program%.*}
    "$root/script/setup.sh" "$target"
    locked "$target" build_file "$what" "$program"
else
    what=${what#tile_example_}
    program=$tree/bin/tile_example_$what
    "$root/script/setup.sh" "$target"
    locked "$target" build_examples all "$what"
fi
exec "$root/script/on_target.sh" "$target" "$program" "$@"
