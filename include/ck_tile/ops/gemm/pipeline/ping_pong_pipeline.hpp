// The `ping_pong` and `staged_ping_pong` pipelines: while one wave of a SIMD multiplies, its
// partner reads LDS and requests tiles. A is cut into an upper and a lower half, and each step has
// a part for each.
#pragma once

#include "ck_tile/core/pipeline/ring/ping_pong_ring.hpp"
#include "ck_tile/core/tensor/slice.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

template <class Policy>
class PingPongGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static_assert(config.warps.m * config.warps.n == 8 && config.stages == 2,
                  "ck_tile: ping_pong takes eight warps, two for each SIMD, and two stages");
    static constexpr index_t half_m = config.tile.m / 2;
    static constexpr bool is_staged = stages_in_registers(config.pipeline);
    /// A staged tile goes to LDS before the operands are read, while there are registers to
    /// transpose or widen it in. A policy with registers to spare may hide that behind the reads.
    static constexpr bool fills_first = is_staged && !requires { Policy::kReadsFirst; };
    static constexpr load_method method = is_staged ? load_method::registers : load_method::direct;
    using Half = typename Policy::template Product<half_m>;
    using half_tile = typename Half::c_tile;

public:
    using ALoader = typename Policy::template ALoader<Half, method>;
    using BLoader = typename Policy::template BLoader<Half, method>;
    using Ring = ping_pong_ring<ping_pong_config{}, ALoader, second_part<ALoader>, BLoader>;
    using c_tile = stacked_tile<half_tile, 2>;
    static constexpr index_t kBlockSize = Policy::kBlockSize;
    static constexpr index_t kLdsBytes = Ring::lds_bytes, kScratchBytes = kLdsBytes;

    CK_TILE_DEVICE explicit PingPongGemmPipeline(char* lds) : ring_(lds) {}

    CK_TILE_DEVICE c_tile operator()(const typename ALoader::source& a_source,
                                     const typename BLoader::source& b_source,
                                     const GemmWork& work) {
        ALoader upper(a_source, Policy::a_place(work)),
            lower(a_source, Policy::a_place(work, half_m));
        BLoader b(b_source, Policy::b_place(work));
        const Half gemm;
        half_tile upper_c{}, lower_c{};

        ring_.prime(Policy::steps(work), upper, lower, b);
        CK_TILE_NO_UNROLL
        do {
            const auto [upper_stage, lower_stage, b_stage] = ring_.acquire(upper, lower, b);
            if constexpr (fills_first) ring_.template fill<0>(upper, lower, b);
            const auto b_tile = read_b(b_stage);
            const auto upper_tile = read_a(upper_stage);
            if constexpr (!fills_first) ring_.template fill<0>(upper, lower, b);
            ring_.template matrix_phase<0>([&] { return gemm.mma(upper_c, upper_tile, b_tile); });

            if constexpr (fills_first) ring_.template fill<1>(upper, lower, b);
            const auto lower_tile = read_a(lower_stage);
            if constexpr (!fills_first) ring_.template fill<1>(upper, lower, b);
            ring_.template matrix_phase<1>([&] { return gemm.mma(lower_c, lower_tile, b_tile); });
            ring_.release();
        } while (ring_.has_steps());
        ring_.drain();
        // Beside words of scales, the loop has no room for copies that an epilogue may ask for.
        if constexpr (config.scale_words) {
            upper_c = materialized(upper_c);
            lower_c = materialized(lower_c);
        }
        return bit_cast<c_tile>(array<half_tile, 2>{upper_c, lower_c});
    }

private:
    template <class View>
    CK_TILE_DEVICE static auto read_a(const View& a) {
        return Policy::template rounded<method>(Half::load_a(as_operand<Policy::a_along_k>(a)));
    }
    template <class View>
    CK_TILE_DEVICE static auto read_b(const View& b) {
        return Policy::template rounded<method>(Half::load_b(as_operand<Policy::b_along_k>(b)));
    }

    Ring ring_;
};

} // namespace ck_tile
