// Block-scaled fp8 and the MX formats, plain and in groups along M.
#include "gemm/scaled.hpp"

namespace prebuilt {
namespace {

template <class Inputs, class Output>
void add_plain_and_experts() {
    add<Inputs, Output, R, C, large, skinny>();
    add_scaled_experts<Inputs, Output, large, skinny>();
}

} // namespace

const Registration registration([] {
    add<BlockOcp, bf16_t, R, C>();
    add<BlockFnuz, bf16_t, R, C, medium>();
    add_plain_and_experts<BlockOcp, bf16_t>();
    add_plain_and_experts<BlockFnuz, bf16_t>();
    add_plain_and_experts<BlockOcp, half_t>();
    add_plain_and_experts<BlockFnuz, half_t>();

    add<Mxfp4, bf16_t, R, C, GemmConfig{.scale_words = true}, large, skinny>();
    add_grouped<gemm_grouping::m, Mxfp4, bf16_t, R, C, large, skinny>();
    add<Mxfp8, bf16_t, R, C, GemmConfig{.scale_words = true}>();
    add_plain_and_experts<Mxfp8, bf16_t>();
});

} // namespace prebuilt
