// The score steps in a kernel of one's own, with each way of writing a variant's hooks.
#include "ck_tile/ops/fmha/steps.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "fmha/steps.hpp"

using namespace ck_tile;

namespace fmha_test {
namespace {

struct Templates {
    CK_TILE_DEVICE float score(auto s, auto at) const { return s + at.key; }
    CK_TILE_DEVICE bool is_visible(auto at) const { return at.key <= at.query; }
};

struct Overloads final {
    CK_TILE_DEVICE float score(float s, FmhaPosition at) const { return score(s, at.key); }
    CK_TILE_DEVICE float score(float s, index_t key) const { return s + key; }
    CK_TILE_DEVICE static bool is_visible(FmhaPosition at) { return is_visible(at.query, at.key); }
    CK_TILE_DEVICE static bool is_visible(index_t query, index_t key) { return key <= query; }
};

struct Inherited final : Templates {};

template <class Variant>
struct Score {
    CK_TILE_DEVICE void operator()(float* out) const {
        using Product =
            BlockGemm<compiling_target, half_t, half_t, BlockGemmConfig{16, 16, 16, 1, 1, 16}>;
        const Variant variant{};
        const FmhaScores defaults;
        const auto slice = FmhaSlice<>::locate({.seqlen_q = 16}, {}, {}, 0, 0);
        const BlockScores<FmhaProblem<half_t, 64, 64, FmhaFeatures{}, Variant>> scores(
            defaults, {}, slice, variant);
        typename Product::c_tile s;
        set_tile(s, 4.0F);
        scores.apply(s, 0, 0);
        BlockMask({}, slice, variant).apply(s, 0, 0);
        tile_elementwise_inout([&](float& x) { x *= scores.unit(); }, s);
        store_tile(make_tile_window(make_matrix_view(out, 16, 16, 16), s.get_lengths(), {0, 0}), s);
    }
};

template <class Variant>
std::vector<float> scores_with() {
    const tile_test::Buffer<float> out(256);
    tile_test::launch_warps<Score<Variant>>(1, static_cast<float*>(out));
    return out.read();
}

} // namespace

std::vector<float> default_scores() { return scores_with<FmhaStandardVariant>(); }

std::vector<std::vector<float>> scores_of_variants() {
    return {scores_with<Templates>(), scores_with<Overloads>(), scores_with<Inherited>()};
}

} // namespace fmha_test
