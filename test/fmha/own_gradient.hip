#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "fmha/own_gradient.hpp"

#include <stdexcept>

using namespace ck_tile;

namespace fmha_test {

template <target Target>
struct OwnGradient {
    static constexpr target kTarget = Target;

    CK_TILE_DEVICE void operator()(const FmhaOutput& d_bias) const {
        using Gemm = BlockGemm<Target, half_t, half_t, BlockGemmConfig{16, 16, 16, 1, 1, 16}>;
        using Scores = typename Gemm::c_distribution;
        using Softmax =
            BlockSoftmaxGradient<FmhaProblem<float, 16, 16, FmhaFeatures{.bias = true}>, Scores, 1>;
        const FmhaScores scores{.scale = 1};
        const FmhaStandardVariant variant;
        const auto slice = FmhaSlice<>::locate(
            {.batch = 1, .heads = 1, .seqlen_q = gradient_rows, .seqlen_k = gradient_keys}, {}, {},
            0, 0);
        Softmax softmax(scores, {}, {}, slice, variant);
        softmax.clear_skipped({1, 2}, 0, d_bias);

        typename Softmax::Tile p, d_p;
        typename Softmax::Rows shifts;
        set_tile(p, 0.25F);
        set_tile(shifts, -1.0F);
        const auto thread = Scores::calculate_index();
        for_each_element(d_p, [&](float& x, const auto& at) {
            x = static_cast<float>(100 * (16 + thread[1] + at[1]) + thread[0] + at[0]);
        });
        softmax.start(16, 0);
        softmax.differentiate(d_p, p, shifts, d_bias);
    }
};

void write_own_d_bias(float* d_bias) {
    const FmhaOutput output{d_bias, FmhaStrides::bhsd(1, gradient_rows, gradient_keys)};
    const status outcome = dispatch_target([&](auto which) {
        constexpr target found = decltype(which)::value;
        return make_kernel(OwnGradient<found>{}, 1, get_warp_size<found>(), 0, output)
            .enqueue(nullptr);
    });
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
}

} // namespace fmha_test
