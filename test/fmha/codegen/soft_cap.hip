// A coarse soft cap is the tanh instruction, where the target has one.
#include "ck_tile/ops/fmha/steps.hpp"

using namespace ck_tile;

using Product = BlockGemm<compiling_target, half_t, half_t, BlockGemmConfig{16, 16, 16, 1, 1, 16}>;

// PTX-COUNT-8: tanh.approx.f32
extern "C" __global__ void cap(Product::c_tile* tiles, float scale) {
    const FmhaStandardVariant variant;
    const FmhaScores capped{.scale = scale, .soft_cap = 30};
    const auto slice = FmhaSlice<>::locate({.seqlen_q = 16}, {}, {}, 0, 0);
    const BlockScores<FmhaProblem<half_t, 64, 64, FmhaFeatures{.soft_cap = true}>> scores(
        capped, {}, slice, variant);
    scores.apply<0, true>(tiles[threadIdx.x], 0, 0);
}
