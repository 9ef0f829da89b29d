// Operands that carry a scale for each block of their values.
#pragma once

#include "ck_tile/core/numeric/microscaling.hpp"
#include "ck_tile/core/numeric/types.hpp"
#include "ck_tile/core/pipeline/source/scale_loader.hpp"
#include "ck_tile/ops/gemm/config.hpp"

namespace ck_tile {

/// As the `BlockK` of `Scaled`: the call says how long a block is.
CK_TILE_HOST_DEVICE constexpr index_t any_multiple_of(index_t values) { return -values; }

/// In place of a type in `GemmInputs`. `BlockMN` rows of A, or columns of B, and `BlockK` values
/// along K share one `ScaleType`. A kernel with a `ZeroPointType` also serves calls without any.
template <class ElementType, class ScaleType, index_t BlockMN, index_t BlockK,
          class ZeroPointType = void>
struct Scaled {
    using Element = ElementType;
    using Scale = ScaleType;
    using ZeroPoint = ZeroPointType;
    static constexpr index_t block_mn = BlockMN, block_k = BlockK;
};

template <class Operand>
inline constexpr bool is_scaled_v = requires { typename Operand::Scale; };

/// Whether A or B has scales. `Input` is one operand for both, or a `GemmInputs`.
template <class Input>
inline constexpr bool is_quantized_v = is_scaled_v<gemm_a_t<Input>> || is_scaled_v<gemm_b_t<Input>>;

namespace detail {
template <class Operand>
struct gemm_element {
    using type = Operand;
};
template <class Element, class Scale, index_t BlockMN, index_t BlockK, class ZeroPoint>
struct gemm_element<Scaled<Element, Scale, BlockMN, BlockK, ZeroPoint>> {
    using type = Element;
};
} // namespace detail

/// The type of an operand's values, whether or not it has scales.
template <class Operand>
using gemm_element_t = typename detail::gemm_element<Operand>::type;

template <GemmConfig... Configs>
struct gemm_configs {};

/// How two operands are multiplied if either is `Scaled`. Each specialisation has:
///   resolve<Target>(config, a_layout, b_layout, grouping)
///                       `config` with its defaults filled in. `tile.m` is 0 if there is no kernel.
///   select_pipeline<Target, ALayout, BLayout, Config>()
///                       the pipeline, as a `std::type_identity`. The loader of an operand with
///                       scales is a `ScaledLoader`.
///   defaults            the `gemm_configs` that together suit any call
template <class A, class B>
struct QuantizedGemm {
    static_assert(sizeof(A) == 0, "ck_tile: no GEMM multiplies these operands; the manual's page "
                                  "on quantised products lists those that exist");
};

/// The loader of `Operand`'s values, with the source of its scales. If `ScaleAlignment` is more
/// than one scale's bytes, the scales must be adjacent along M or N, in whole runs that are so
/// aligned.
template <class ValuesLoader, class Operand,
          index_t ScaleAlignment = sizeof(typename Operand::Scale)>
struct ScaledLoader {
    using Values = ValuesLoader;
    static constexpr auto method = Values::method;
    static constexpr index_t scale_alignment = ScaleAlignment;

    struct source {
        typename Values::source values;
        scale_grid<typename Operand::Scale> scales;
        scale_grid<typename Operand::ZeroPoint> zero_points; ///< Its `data` may be null.
    };
};

} // namespace ck_tile
