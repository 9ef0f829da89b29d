// The forward schedule for two warps on each SIMD and direct loads. A step has two phases, and the
// block's halves are always in different ones:
//
//   first half    softmax j          P V j, Q K j+1     softmax j+1
//   second half   P V j-1, Q K j     softmax j          P V j, Q K j+1
//
// So one warp of a SIMD keeps the matrix unit busy while its partner uses the vector unit.
#pragma once

#include "ck_tile/ops/fmha/pipeline/fwd_operands.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdPingPong {
    using Operands = FmhaFwdOperands<Target, Problem, Config>;
    using Params = typename Operands::Params;
    using Work = typename Operands::Work;
    using Keys = typename Operands::KeyLoader;
    using Values = typename Operands::ValueLoader;

    // A stage holds what one matrix phase reads: V of a block and K of the next. One is being read
    // by each half, one must land before the next phase, and one stays in flight.
    static_assert(
        Config.method == load_method::direct && Config.stages == 4 && Config.warps == 8 &&
            !Config.q_in_lds,
        "ck_tile: ping-pong needs direct loads, four stages, eight warps and Q in registers");
    static constexpr index_t stage_bytes = Keys::lds_bytes + Values::lds_bytes;
    static constexpr index_t stage_loads = Keys::load_count + Values::load_count;

    static constexpr index_t lds_bytes = Config.stages * stage_bytes;

    CK_TILE_DEVICE static void run(const Params& params, const Work& work, char* lds) {
        const index_t row0 = work.row0 + Operands::group() * Operands::group_rows;
        const auto q = Operands::load_q(params, work, row0, nullptr);
        typename Operands::Steps steps(params, work, row0);
        const typename Operands::ScoreGemm qk;
        const typename Operands::ValueGemm pv;
        typename Operands::ValueGemm::c_tile o{};

        if (work.blocks.size() > 0) {
            auto keys = Operands::walk_keys(params, work);
            auto values = Operands::walk_values(params, work);
            const auto stage = [&](index_t i) { return lds + i % 4U * stage_bytes; };
            const auto k = [&](index_t i) { return Keys::view(stage(i)); };
            const auto v = [&](index_t i) {
                return Operands::as_values(Values::view(stage(i) + Keys::lds_bytes));
            };
            const auto request = [&](index_t i) {
                keys.advance();
                keys.request(stage(i));
                values.request(stage(i) + Keys::lds_bytes);
                values.advance();
            };
            keys.request(stage(0));
            request(1);
            request(2);
            block_sync_lds_direct_load<stage_loads>();
            const bool is_second_half = get_warp_id() >= Config.warps / 2;
            if (is_second_half) block_barrier();

            typename Operands::ScoreGemm::c_tile s;
            const auto softmax_then_pv = [&](index_t block, index_t i) {
                begin_vector_phase();
                request(i + 2);
                steps.score(s, block * Config.tile_k);
                steps.softmax.update(s, o);
                const auto p = steps.probabilities(s, block * Config.tile_k);
                // With V in registers, the matrix unit changes hands without a gap.
                const auto v_tile = pv.load_b(v(i));
                begin_matrix_phase();
                pv.mma(o, p, v_tile).wait();
            };
            qk.multiply(s, q, k(0)).wait();
            index_t block = work.blocks.first, i = 1;
            for (index_t next = work.next_block(block); next < work.blocks.end; ++i) {
                softmax_then_pv(block, i);
                qk.multiply(s, q, k(i)).wait();
                interleave_key_reads();
                block = next;
                next = work.next_block(block);
            }
            softmax_then_pv(block, i);
            if (!is_second_half) block_barrier();
            s_waitcnt<0>();
        }
        steps.finish(o);
        steps.store(o);
    }

private:
    CK_TILE_DEVICE static void begin_vector_phase() {
        schedule_barrier();
        set_warp_priority<0>();
        block_barrier();
        schedule_barrier();
    }

    /// The stage after this phase's must land now, so that both halves can read its V early.
    CK_TILE_DEVICE static void begin_matrix_phase() {
        schedule_barrier();
        block_sync_lds_direct_load<stage_loads>();
        set_warp_priority<1>();
        schedule_barrier();
    }

    /// K is read during P V, into the registers that V leaves.
    CK_TILE_DEVICE static void interleave_key_reads() {
        constexpr index_t products = Operands::ValueGemm::atom_count, turns = min(+products, 8);
        constexpr index_t reads = sizeof(typename Operands::ScoreGemm::b_tile) / 16;
        static_for<0, turns>{}([](auto) {
            schedule_group<instruction::matrix, products / turns>();
            schedule_group<instruction::lds_read, reads / turns>();
        });
    }
};

} // namespace ck_tile
