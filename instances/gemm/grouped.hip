// Groups along M for a layer's forward product and its input's gradient, and along K for its
// weights'.
#include "gemm/shorthand.hpp"

namespace prebuilt {
namespace {

template <class T>
void add_grouped_layer() {
    add_grouped<gemm_grouping::m, T, T, R, C, large, skinny, unaligned>();
    add_grouped<gemm_grouping::m, T, T, R, R, large, unaligned>();
    add_grouped<gemm_grouping::k, T, T, C, R, large, unaligned>();
}

} // namespace

const Registration registration([] {
    add_grouped_layer<bf16_t>();
    add_grouped_layer<half_t>();
    add_grouped<gemm_grouping::m, bf16_t, bf16_t, R, C, medium>();
    add_grouped<gemm_grouping::m, ck_tile::fp8_t, bf16_t, R, C, large, skinny>();
});

} // namespace prebuilt
