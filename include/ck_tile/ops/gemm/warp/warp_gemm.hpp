// One warp's product of register tiles.
#pragma once

#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/gemm/warp/product_plan.hpp"

namespace ck_tile {

/// How many separate pieces make up a lane's run of K.
enum class WGAttrNumAccessEnum { Single = 1, Double = 2, Quad = 4 };

/// The shape of a warp's product, and how its tiles lie in the lanes.
struct WarpGemmConfig {
    index_t m, n, k;
    bool transpose_c = false; ///< A lane's results run along N instead of M.
    bool swizzle = false;     ///< Permutes rows so that a lane holds 8 consecutive results.
    WGAttrNumAccessEnum accesses = WGAttrNumAccessEnum::Single;
    mma_form form = mma_form::automatic;
};

namespace detail {
CK_TILE_HOST_DEVICE constexpr product_plan plan_warp_gemm(const atom_layout& atom,
                                                          const WarpGemmConfig& config) {
    const index_t lane_k = config.k / atom.a.lanes.along(1).size();
    const index_t run = max(lane_k / static_cast<index_t>(config.accesses), 1);
    return plan_product(atom, {{max(config.m, 16), max(config.n, 16)},
                               config.k,
                               {1, 1},
                               config.swizzle ? 8 : 0,
                               largest_power_of_two_factor(run)});
}
} // namespace detail

/// `WarpGemm{}(c, a, b)` adds an M x K tile times the transpose of an N x K tile to an M x N tile.
/// A 16-bit `Acc` is summed in fp32 and rounded once.
template <target Target, class A, class B, class Acc, WarpGemmConfig Config>
class WarpGemm {
    using chosen = typename detail::oriented_atom<Target, A, B, Config.m == Config.n ? Config.m : 0,
                                                  Config.k, Config.form, Config.transpose_c>::type;
    using atom = detail::usable_atom<Target, chosen>;
    using sum = accumulator_t<A>;
    static_assert(std::is_integral_v<A> ? std::is_same_v<Acc, int32_t>
                                        : std::is_same_v<Acc, float> || sizeof(Acc) == 2,
                  "ck_tile: a warp GEMM sums int8 into int32, and floats into fp32, fp16 or bf16");

    static constexpr detail::product_plan plan =
        detail::plan_warp_gemm(detail::layout_of_atom<atom>(), Config);
    static constexpr index_t chunks = Config.k / plan.chunk_k, steps = plan.steps;
    static constexpr index_t repeats_m = plan.repeats[0], repeats_n = plan.repeats[1];

public:
    using ADataType = storage_t<A>;
    using BDataType = storage_t<B>;
    using CDataType = Acc;
    static constexpr index_t kM = Config.m, kN = Config.n, kK = Config.k;

    using AWarpDstr = detail::distribution_of<plan.whole[0]>;
    using BWarpDstr = detail::distribution_of<plan.whole[1]>;
    using CWarpDstr = detail::distribution_of<plan.c>;
    using AWarpDstrEncoding = encoding_of<AWarpDstr>;
    using BWarpDstrEncoding = encoding_of<BWarpDstr>;
    using CWarpDstrEncoding = encoding_of<CWarpDstr>;
    using AWarpTensor = static_distributed_tensor<ADataType, AWarpDstr>;
    using BWarpTensor = static_distributed_tensor<BDataType, BWarpDstr>;
    using CWarpTensor = static_distributed_tensor<CDataType, CWarpDstr>;

    CK_TILE_DEVICE void operator()(CWarpTensor& c, const AWarpTensor& a,
                                   const BWarpTensor& b) const {
        auto sums = cast_tile<sum>(c);
        CK_TILE_UNROLL
        for (index_t chunk = 0; chunk < chunks; ++chunk)
            detail::multiply_chunk<atom, repeats_m, repeats_n, steps>(
                sums.slots.data, a.slots.data + chunk * (AWarpTensor::slot_count / chunks),
                b.slots.data + chunk * (BWarpTensor::slot_count / chunks));
        c = cast_tile<Acc>(sums);
    }

    /// The product alone.
    CK_TILE_DEVICE CWarpTensor operator()(const AWarpTensor& a, const BWarpTensor& b) const {
        CWarpTensor c{};
        (*this)(c, a, b);
        return c;
    }

    static_assert(
        detail::require_warp_gemm<Target, !std::is_same_v<chosen, detail::no_atom>>::value);
};

namespace detail {
template <bool Sparse>
struct require_dense {
    static_assert(!Sparse, "ck_tile: 2:4 structured sparsity is not implemented");
    static constexpr target value = compiling_target;
};
} // namespace detail

/// The warp GEMM of the target being compiled. Host code that lists several targets uses
/// `WarpGemm`.
template <class AType, class BType, class AccType, index_t M, index_t N, index_t K, bool TransposeC,
          bool SwizzleA = false, bool UseStructuredSparsity = false,
          WGAttrNumAccessEnum AttrNumAccess = WGAttrNumAccessEnum::Single>
using WarpGemmDispatcher =
    WarpGemm<detail::require_dense<UseStructuredSparsity>::value, AType, BType, AccType,
             WarpGemmConfig{M, N, K, TransposeC, SwizzleA, AttrNumAccess}>;

} // namespace ck_tile
