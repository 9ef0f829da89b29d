// The `ping_pong` pipeline. Each SIMD holds one wave from each of two groups, and the second group
// runs a phase behind: while one wave multiplies, its partner reads LDS and requests tiles.
//
//   first group    read upper | multiply   | read lower | multiply   | read upper ...
//   second group              | read upper | multiply   | read lower | multiply   ...
//
// A is cut into an upper and a lower half. A half's place in LDS is refilled as soon as both groups
// have read it, so with only two stages a whole step of loads is always in flight.
#pragma once

#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile::detail {

template <class Policy>
class PingPongGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static_assert(config.warps.m * config.warps.n == 8 && config.stages == 2,
                  "ck_tile: ping_pong takes eight warps, two for each SIMD, and two stages");
    static constexpr index_t half_m = config.tile.m / 2;
    static constexpr load_method method = load_method::direct;
    using Half = typename Policy::template Product<half_m>;
    using half_tile = typename Half::c_tile;

    CK_TILE_HOST_DEVICE static constexpr digit_map both_halves() {
        digit_map map = Half::c_distribution::map();
        map.slots.push({0, 2, half_m});
        return map;
    }

public:
    using ALoader = typename Policy::template ALoader<Half, method>;
    using BLoader = typename Policy::template BLoader<Half, method>;
    using c_tile =
        static_distributed_tensor<typename half_tile::DataType, distribution_of<both_halves()>>;
    static constexpr index_t kBlockSize = Policy::kBlockSize;
    static constexpr index_t kLdsBytes = 2 * (2 * ALoader::lds_bytes + BLoader::lds_bytes);
    static constexpr index_t kScratchBytes = kLdsBytes;

    CK_TILE_DEVICE explicit PingPongGemmPipeline(char* lds) : lds_(lds) {}

    CK_TILE_DEVICE c_tile operator()(const typename ALoader::source& a_source,
                                     const typename BLoader::source& b_source,
                                     const GemmWork& work) {
        ALoader upper(a_source, Policy::a_place(work)),
            lower(a_source, Policy::a_place(work, half_m));
        BLoader b(b_source, Policy::b_place(work));
        const bool is_behind = get_warp_id() >= 4;
        half_tile upper_c{}, lower_c{};

        request(b, b_slot(0));
        request(upper, upper_slot(0));
        request(lower, lower_slot(0));
        b.clip();
        upper.clip();
        request(b, b_slot(1));
        request(upper, upper_slot(1));
        end_reading();
        if (is_behind) block_barrier();

        index_t stage = 0, steps = Policy::steps(work);
        CK_TILE_NO_UNROLL
        do {
            if (steps <= 3) [[unlikely]] { // Requests run two steps ahead.
                upper.clip();
                lower.clip();
                b.clip();
            }
            const auto b_tile = Policy::template rounded<method>(
                Half::load_b(as_operand<Policy::b_along_k>(BLoader::view(b_slot(stage)))));
            const auto upper_tile = read_a(upper_slot(stage));
            request(lower, lower_slot(stage ^ 1));
            end_reading();
            multiply(upper_c, upper_tile, b_tile);

            const auto lower_tile = read_a(lower_slot(stage));
            request(b, b_slot(stage));
            request(upper, upper_slot(stage));
            end_reading();
            multiply(lower_c, lower_tile, b_tile);
            stage ^= 1;
        } while (--steps > 0);

        if (!is_behind) block_barrier();
        block_sync_lds_direct_load();
        return bit_cast<c_tile>(array<half_tile, 2>{upper_c, lower_c});
    }

private:
    // Both stages of A lie within the 64 KiB that an LDS instruction's immediate can reach.
    CK_TILE_DEVICE char* upper_slot(index_t stage) const {
        return lds_ + stage * 2 * ALoader::lds_bytes;
    }
    CK_TILE_DEVICE char* lower_slot(index_t stage) const {
        return upper_slot(stage) + ALoader::lds_bytes;
    }
    CK_TILE_DEVICE char* b_slot(index_t stage) const {
        return upper_slot(2) + stage * BLoader::lds_bytes;
    }

    CK_TILE_DEVICE static auto read_a(char* slot) {
        return Policy::template rounded<method>(
            Half::load_a(as_operand<Policy::a_along_k>(ALoader::view(slot))));
    }

    /// Past the end of K this writes zeros and reads nothing, which keeps the counts even.
    template <class Loader>
    CK_TILE_DEVICE static void request(Loader& loader, char* slot) {
        loader.request(slot);
        loader.advance_unclipped();
    }

    /// What was requested more than a step ago has landed, and this wave has finished with LDS.
    CK_TILE_DEVICE static void end_reading() {
        block_sync_lds_direct_load<2 * ALoader::load_count + BLoader::load_count>();
    }

    CK_TILE_DEVICE static void multiply(half_tile& c, const typename Half::a_tile& a,
                                        const typename Half::b_tile& b) {
        schedule_barrier();
        set_warp_priority<1>();
        Half{}.mma(c, a, b).wait();
        set_warp_priority<0>();
        schedule_barrier();
        block_barrier();
        schedule_barrier();
    }

    char* lds_;
};

} // namespace ck_tile::detail
