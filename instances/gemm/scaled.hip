// Block-scaled fp8 and the MX formats, plain and in groups along M.
#include "gemm/shorthand.hpp"

namespace prebuilt {
namespace {

template <class Inputs>
void add_plain_and_grouped() {
    add<Inputs, bf16_t, R, C, large, skinny>();
    add_grouped<gemm_grouping::m, Inputs, bf16_t, R, C, large, skinny>();
}

} // namespace

const Registration registration([] {
    using namespace ck_tile;
    add<BlockScaledInputs<fp8_ocp_t>, bf16_t, R, C>();
    add_plain_and_grouped<BlockScaledInputs<fp8_ocp_t>>();
    add_plain_and_grouped<BlockScaledInputs<fp8_fnuz_t>>(); // For the targets of that format.
    add<MicroscaledInputs<pk_fp4_t>, bf16_t, R, C, GemmConfig{.scale_words = true}>();
    add_plain_and_grouped<MicroscaledInputs<pk_fp4_t>>();
    add_plain_and_grouped<MicroscaledInputs<fp8_ocp_t>>();
});

} // namespace prebuilt
