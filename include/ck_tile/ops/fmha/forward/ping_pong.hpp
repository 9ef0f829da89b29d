// The forward schedule for two warps on each SIMD and direct loads. A step has two phases, and the
// block's halves are always in different ones:
//
//   first half    softmax j          P V j, Q K j+1     softmax j+1
//   second half   P V j-1, Q K j     softmax j          P V j, Q K j+1
//
// So one warp of a SIMD keeps the matrix unit busy while its partner uses the vector unit.
#pragma once

#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/operands.hpp"

namespace ck_tile::detail::fmha {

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
        typename Operands::ValueGemm::c_tile o{};
        if (work.blocks.size() > 0) attend(params, work, lds, q, steps, o);
        steps.finish(o);
        steps.store(o);
    }

private:
    template <class Q, class Output>
    CK_TILE_DEVICE static void attend(const Params& params, const Work& work, char* lds, const Q& q,
                                      typename Operands::Steps& steps, Output& o) {
        const typename Operands::ScoreGemm qk;
        const typename Operands::ValueGemm pv;
        auto keys = Operands::walk_keys(params, work);
        auto values = Operands::walk_values(params, work);
        const auto k_in = [&](std::uint32_t stage) { return lds + stage % 4 * stage_bytes; };
        const auto v_in = [&](std::uint32_t stage) { return k_in(stage) + Keys::lds_bytes; };
        const auto request = [&](std::uint32_t stage, bool nears_end) {
            keys.request(k_in(stage));
            values.request(v_in(stage));
            keys.advance_unclipped();
            values.advance_unclipped();
            if (nears_end) [[unlikely]] {
                keys.clip();
                values.clip();
            }
        };
        keys.request(k_in(0));
        keys.advance();
        request(1, true);
        request(2, true);
        block_sync_lds_direct_load<stage_loads>();
        index_t key0 = work.blocks.first * Config.tile_k;
        if (key0 < work.keys().first)
            block_clear_rows_outside<Config.warps * get_warp_size<Target>()>(
                key0, work.keys(), transposed(Operands::as_values(Values::view(v_in(1)))));
        const bool is_second_half = get_warp_id() >= Config.warps / 2;
        if (is_second_half) block_barrier();

        typename Operands::ScoreGemm::c_tile s;
        qk.multiply(s, q, Keys::view(k_in(0))).wait();
        wait_for_matrix_results<Config.instruction, typename Operands::Element>();

        // Returns P, and V too: with that in registers, the matrix unit changes hands without a
        // gap.
        const auto vector_phase = [&](index_t key0, std::uint32_t stage) {
            begin_vector_phase();
            // K then stands four blocks ahead.
            request(stage + 2, key0 > work.key_end() - 5 * Config.tile_k);
            steps.score(s, key0);
            steps.softmax.update(s, o);
            const auto p = opaque(steps.probabilities(s, key0));
            steps.softmax.pin_sums();
            const auto v = pv.load_b(Operands::as_values(Values::view(v_in(stage))));
            begin_matrix_phase();
            return make_tuple(p, v);
        };
        std::uint32_t stage = 1;
        for (index_t next; (next = work.next_key(key0)) < work.key_end(); key0 = next, ++stage) {
            const auto [p, v] = vector_phase(key0, stage);
            const auto k = qk.load_b(Keys::view(k_in(stage)));
            pv.mma(o, p, v).wait();
            interleave_key_reads();
            qk.multiply(s, q, k).wait();
        }
        auto [p, v] = vector_phase(key0, stage);
        if constexpr (Operands::v_is_operand) clear_keys_from(work.key_end() - key0, v);
        pv.mma(o, p, v).wait();
        wait_for_matrix_results<Config.instruction, typename Operands::Element>();
        if (!is_second_half) block_barrier();
        s_waitcnt<0>();
    }

    /// The two halves never meet with a stage to spare, so the last keys are cleared in registers.
    template <class Tile>
    CK_TILE_DEVICE static void clear_keys_from(index_t first, Tile& v) {
        first -= Tile::distribution::calculate_index()[1];
        for_each_element(v, [&]<class T>(T& x, const auto& at) { x = at[1] < first ? x : T{}; });
    }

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
        // The last quarter of the products covers the last read, so one wait serves all.
        schedule_group<instruction::lds_read, reads / 4>();
        static_for<0, turns>{}([](auto) {
            schedule_group<instruction::matrix, products / turns>();
            schedule_group<instruction::lds_read, integer_divide_ceil(+reads, +turns)>();
        });
        schedule_barrier();
        s_waitcnt<no_wait, no_wait, 0>();
        schedule_barrier();
    }
};

} // namespace ck_tile::detail::fmha
