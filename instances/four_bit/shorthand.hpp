// Short names for the lists of kernels for 4-bit weights.
#pragma once

#include "ck_tile/ops/moe.hpp"
#include "four_bit/repacker.hpp"
#include "gemm/shorthand.hpp"

namespace prebuilt {

using ck_tile::Int4Weights, ck_tile::Mxfp4Weights;

template <class T, class Weights, GemmConfig... Configs>
void add_plain() {
    add(ck_tile::gemm_instances<ck_tile::FourBitGemmProblem<T, Weights>, Configs...>());
}

/// The grouped product, and the mixture of experts that it serves.
template <class T, class Weights, GemmConfig... Configs>
void add_experts() {
    using Problem =
        ck_tile::GroupedGemmProblem<gemm_grouping::m, ck_tile::FourBitGemmProblem<T, Weights>>;
    for (const ck_tile::GemmInstance& product : ck_tile::gemm_instances<Problem, Configs...>()) {
        const ck_tile::MoeInstance layer = ck_tile::quantized_moe_instance<T>(product);
        add<ck_tile::GemmInstance>({&product, 1});
        registry<ck_tile::MoeInstance>().push_back(layer);
    }
}

/// This is a template so that only the file that calls it compiles the kernels.
template <class Half = half_t, class Brain = bf16_t>
void add_repacker() {
    using namespace ck_tile;
    const Repacker repacker{
        &gemm_repack<detail::GemmRepackKernel<Half>>,
        [](const RepackedWeights& weights, const void* data, void* out, data_type type,
           runtime::stream_t stream) -> status {
            if (type == data_type::fp16)
                return gemm_dequantize(weights, data, static_cast<Half*>(out), stream);
            CK_TILE_REQUIRE(type == data_type::bf16,
                            "gemm_dequantize: type is %s, but it must be fp16 or bf16",
                            name_of(type));
            return gemm_dequantize(weights, data, static_cast<Brain*>(out), stream);
        }};
    add<Repacker>({&repacker, 1});
}

} // namespace prebuilt
