#include "ck_tile/ops/fmha.hpp"
#include "fmha/variant.hpp"
#include "prebuilt.hpp"

using namespace ck_tile;

namespace fmha_test {

struct Variant : VariantSettings {
    CK_TILE_DEVICE float score(float s, FmhaPosition at) const {
        return s + curve * s * s + at.key / 100.0F;
    }
    CK_TILE_DEVICE float score_derivative(float s, FmhaPosition) const { return 1 + 2 * curve * s; }
    CK_TILE_DEVICE bool is_visible(FmhaPosition at) const {
        return (at.key / stripe + at.head + at.batch) % 2 == 0 && at.key != 7;
    }
    CK_TILE_DEVICE fmha_visibility visibility(FmhaRegion in) const {
        if (in.first_key / stripe != in.last_key / stripe || in.first_key <= 7)
            return fmha_visibility::some;
        return is_visible({in.batch, in.head, 0, in.first_key}) ? fmha_visibility::all
                                                                : fmha_visibility::none;
    }
};

using Problem = FmhaProblem<bf16_t, 64, 64,
                            FmhaFeatures{.bias = true, .soft_cap = true, .dropout = true}, Variant>;
const prebuilt::Registration registration([] {
    prebuilt::add(fmha_fwd_instances<Problem>());
    prebuilt::add(fmha_bwd_instances<Problem>());
});

} // namespace fmha_test
