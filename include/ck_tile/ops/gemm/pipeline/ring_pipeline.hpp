// The `compute` and `async` pipelines: one loop over a ring of LDS stages, which the first fills
// through registers and the second by direct loads or the copy engine.
#pragma once

#include "ck_tile/core/pipeline/ring/stage_ring.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

template <class Policy, load_method Method>
class RingGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static constexpr index_t half_k = config.tile.k / 2;
    static constexpr index_t warp_m = config.tile.m / config.warps.m,
                             warp_n = config.tile.n / config.warps.n;
    /// Only CDNA has registers to spare for a second set of operands.
    static constexpr bool reads_ahead = traits_of(Policy::kTarget).matrix == matrix_unit::mfma;
    /// WMMA runs on the vector unit, so address arithmetic takes time from it. Widening leaves
    /// no registers for a second step.
    static constexpr bool unrolls_stages =
        traits_of(Policy::kTarget).matrix == matrix_unit::wmma &&
        !multiplies_on_vector_unit<Policy::kTarget, typename Policy::A> && !Policy::is_widened;
    /// The 32x32 instruction is half as deep, so half a step still reads 16 bytes a lane.
    static constexpr index_t atom_rows =
        reads_ahead && warp_m % 32 == 0 && warp_n % 32 == 0 ? 32 : 0;
    using Gemm = typename Policy::template Product<config.tile.m, config.tile.k, atom_rows>;

public:
    using ALoader = typename Policy::template ALoader<Gemm, Method>;
    using BLoader = typename Policy::template BLoader<Gemm, Method>;
    using c_tile = typename Gemm::c_tile;

private:
    using Ring = stage_ring<config.stages, ALoader, BLoader>;

public:
    static constexpr index_t kBlockSize = Policy::kBlockSize, kLdsBytes = Ring::lds_bytes;
    static constexpr index_t kScratchBytes = config.stages * Ring::stage_bytes;

    CK_TILE_DEVICE explicit RingGemmPipeline(char* lds) : ring_(lds) {}

    CK_TILE_DEVICE c_tile operator()(const typename ALoader::source& a_source,
                                     const typename BLoader::source& b_source,
                                     const GemmWork& work) {
        ALoader a(a_source, Policy::a_place(work));
        BLoader b(b_source, Policy::b_place(work));
        c_tile c{};
        ring_.prime(a, b);
        if constexpr (reads_ahead)
            run_in_halves(c, a, b, Policy::steps(work));
        else if constexpr (Method == load_method::bulk && Gemm::is_asynchronous &&
                           !Policy::template promotes<Gemm>)
            run_a_step_behind(c, a, b, Policy::steps(work));
        else if constexpr (unrolls_stages)
            run_in_pairs(c, a, b, amd_wave_read_first_lane(Policy::steps(work)));
        else
            run_in_turn(c, a, b, Policy::steps(work));
        ring_.drain();
        return c;
    }

private:
    template <class Tiles>
    CK_TILE_DEVICE static auto a_of(const Tiles& tiles) {
        return as_operand<Policy::a_along_k>(tiles[number<0>{}]);
    }
    template <class Tiles>
    CK_TILE_DEVICE static auto b_of(const Tiles& tiles) {
        return as_operand<Policy::b_along_k>(tiles[number<1>{}]);
    }

    /// Other warps hide this one's LDS latency.
    CK_TILE_DEVICE void run_in_turn(c_tile& c, ALoader& a, BLoader& b, index_t steps) {
        const Gemm gemm;
        CK_TILE_NO_UNROLL
        do {
            const auto tiles = ring_.acquire(a, b);
            ring_.fill(a, b);
            if constexpr (Method == load_method::direct &&
                          std::is_same_v<typename Gemm::a_type, tf32_t>)
                gemm.mma(c, Policy::template rounded<Method>(Gemm::load_a(a_of(tiles))),
                         Policy::template rounded<Method>(Gemm::load_b(b_of(tiles))))
                    .wait();
            else
                Policy::accumulate(gemm, c, a_of(tiles), b_of(tiles)).wait();
            ring_.release();
        } while (--steps > 0);
    }

    /// `run_in_turn` with both stages in the loop's body, so that each LDS address is a fixed
    /// register and an immediate.
    CK_TILE_DEVICE void run_in_pairs(c_tile& c, ALoader& a, BLoader& b, index_t steps) {
        CK_TILE_NO_UNROLL
        do {
            CK_TILE_UNROLL
            for (index_t stage = 0; stage < 2; ++stage) {
                const auto tiles = ring_.acquire(a, b);
                ring_.fill(a, b);
                if (stage == 0 || steps > 1) Gemm{}.mma(c, a_of(tiles), b_of(tiles)).pin();
                ring_.release();
            }
        } while ((steps -= 2) > 0);
    }

    /// Each product is queued before the one before it is waited for, so the unit never idles.
    CK_TILE_DEVICE void run_a_step_behind(c_tile& c, ALoader& a, BLoader& b, index_t steps) {
        const Gemm gemm;
        index_t step = 0;
        CK_TILE_NO_UNROLL
        do {
            const auto tiles = ring_.acquire(a, b);
            gemm.mma(c, a_of(tiles), b_of(tiles)).template wait<1>();
            if (step > 0) ring_.release();
            ring_.fill(a, b);
        } while (++step < steps);
        pending<Gemm>{c}.wait();
        ring_.release();
    }

    /// While one half of a step is multiplied the next half is read, so no product waits on LDS.
    CK_TILE_DEVICE void run_in_halves(c_tile& c, ALoader& a, BLoader& b, index_t steps) {
        using Half = typename Policy::template Product<config.tile.m, half_k, atom_rows>;
        struct Operands {
            typename Half::a_tile a;
            typename Half::b_tile b;
        };
        const auto read = [](const auto& tiles, index_t half) {
            return Operands{Half::load_a(subtile<config.tile.m, half_k>(a_of(tiles), 0, half)),
                            Half::load_b(subtile<config.tile.n, half_k>(b_of(tiles), 0, half))};
        };
        const auto multiply = [&c](const Operands& operands) {
            return Half{}.mma(c, Policy::template rounded<Method>(operands.a),
                              Policy::template rounded<Method>(operands.b));
        };
        constexpr bool is_transposed = !Policy::a_along_k || !Policy::b_along_k;
        constexpr overlap reading{sizeof(Operands), is_transposed};
        constexpr overlap reading_and_filling{sizeof(Operands), is_transposed,
                                              Ring::staged_loads()};

        auto tiles = ring_.acquire(a, b);
        Operands first = read(tiles, 0);
        CK_TILE_NO_UNROLL
        do {
            const Operands second = ring_.fill_around([&] { return read(tiles, 1); }, a, b);
            multiply(first).template interleave<reading_and_filling>();
            ring_.release();

            tiles = ring_.acquire(a, b);
            first = read(tiles, 0);
            multiply(second).template interleave<reading>();
        } while (--steps > 0);
    }

    Ring ring_;
};

} // namespace ck_tile
