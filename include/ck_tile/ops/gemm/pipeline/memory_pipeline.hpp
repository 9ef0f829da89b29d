// The `memory` pipeline: the loads of `stages` steps wait in registers. It also serves unaligned
// operands and a pre-shuffled B.
#pragma once

#include "ck_tile/core/pipeline/ring/register_ring.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

template <class Policy>
class MemoryGemmPipeline {
    using Gemm = typename Policy::template Product<>;

public:
    using ALoader = typename Policy::template ALoader<Gemm, load_method::registers>;
    using BLoader = typename Policy::template BLoader<Gemm, load_method::registers>;
    using Ring = register_ring<Policy::config.stages, ALoader, BLoader>;
    using c_tile = typename Gemm::c_tile;
    static constexpr index_t kBlockSize = Policy::kBlockSize;
    static constexpr index_t kLdsBytes = Ring::lds_bytes, kScratchBytes = kLdsBytes;

    CK_TILE_DEVICE explicit MemoryGemmPipeline(char* lds) : ring_(lds) {}

    CK_TILE_DEVICE c_tile operator()(const typename ALoader::source& a_source,
                                     const typename BLoader::source& b_source,
                                     const GemmWork& work) {
        ALoader a(a_source, Policy::a_place(work));
        BLoader b(b_source, Policy::b_place(work));
        const Gemm gemm;
        c_tile c{};
        const auto step = [&](const auto& a_tile, const auto& b_tile) {
            Policy::accumulate(gemm, c, as_operand<Policy::a_along_k>(a_tile),
                               as_operand<Policy::b_along_k>(b_tile))
                .wait_before_branch();
        };
        ring_.for_each_step(Policy::steps(work), step, a, b);
        return c;
    }

private:
    Ring ring_;
};

} // namespace ck_tile
