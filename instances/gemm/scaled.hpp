// Short names for the lists of kernels in which both operands have scales.
#pragma once

#include "ck_tile/ops/moe.hpp"
#include "gemm/shorthand.hpp"

namespace prebuilt {

/// Only gfx942 has kernels for FNUZ.
using BlockOcp = ck_tile::BlockScaledInputs<ck_tile::fp8_ocp_t>;
using BlockFnuz = ck_tile::BlockScaledInputs<ck_tile::fp8_fnuz_t>;
using Mxfp8 = ck_tile::MicroscaledInputs<ck_tile::fp8_ocp_t>;
using Mxfp4 = ck_tile::MicroscaledInputs<ck_tile::pk_fp4_t>;

/// The grouped product of e4m3, and the mixture of experts that it serves.
template <class Inputs, class Output, GemmConfig... Configs>
void add_scaled_experts() {
    for (const auto& layer : ck_tile::quantized_moe_instances<Output, Inputs, Configs...>()) {
        add<ck_tile::GemmInstance>({&layer.down, 1});
        registry<ck_tile::MoeInstance>().push_back(layer);
    }
}

} // namespace prebuilt
