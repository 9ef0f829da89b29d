// Each macro is a mistake that must not compile.
#include "ck_tile/ops/fmha/steps.hpp"

using namespace ck_tile;

#if defined(MISSPELT_HOOK)
struct Variant final {
    CK_TILE_DEVICE bool isVisible(FmhaPosition) const { return false; }
};
#elif defined(MUTATING_MASK)
struct Variant final {
    CK_TILE_DEVICE bool is_visible(auto) { return false; }
};
#elif defined(PRIVATE_MASK)
class Variant {
    CK_TILE_DEVICE bool is_visible(FmhaPosition) const { return false; }

public:
    CK_TILE_DEVICE float score(float s, FmhaPosition) const { return s; }
};
#elif defined(SCORE_WITHOUT_POSITION)
struct Variant final {
    CK_TILE_DEVICE float score(float s) const { return s; }
    CK_TILE_DEVICE float score(float s, float) const { return s; }
};
#elif defined(DERIVATIVE_WITHOUT_SCORE)
struct Variant {
    CK_TILE_DEVICE bool is_visible(FmhaPosition) const { return false; }
    CK_TILE_DEVICE float score_derivative(float, FmhaPosition) const { return 2; }
};
#else
using Variant = FmhaStandardVariant;
#endif
static_assert(!BlockMask<Variant>::has_holes);

#if defined(ROW_ACROSS_WARPS)
using Product = BlockGemm<compiling_target, half_t, half_t, BlockGemmConfig{16, 32, 16, 1, 2, 16}>;
static_assert(sizeof(OnlineSoftmax<Product::c_distribution, half_t>) > 0);
#endif
