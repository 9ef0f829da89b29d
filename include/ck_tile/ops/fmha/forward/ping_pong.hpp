// The forward schedule for two warps on each SIMD and direct loads. A step has two phases, and the
// block's halves are always in different ones:
//
//   first half    softmax j          P V j, Q K j+1     softmax j+1
//   second half   P V j-1, Q K j     softmax j          P V j, Q K j+1
//
// So one warp of a SIMD keeps the matrix unit busy while its partner uses the vector unit.
#pragma once

#include "ck_tile/core/pipeline/ring/ping_pong_ring.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/operands.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdPingPong {
    using Operands = FmhaFwdOperands<Target, Problem, Config>;
    using Params = typename Operands::Params;
    using Work = typename Operands::Work;
    /// A stage holds what one matrix phase needs: V of a block and K of the next.
    using Ring = ping_pong_ring<ping_pong_config{Config.stages, true}, typename Operands::KeyLoader,
                                typename Operands::ValueLoader>;
    static_assert(!Config.q_in_lds, "ck_tile: ping-pong attention keeps Q in registers");

    static constexpr index_t lds_bytes = Ring::lds_bytes;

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
        using ScoreGemm = typename Operands::ScoreGemm;
        const ScoreGemm qk;
        const typename Operands::ValueGemm pv;
        auto keys = Operands::walk_keys(params, work);
        auto values = Operands::walk_values(params, work);
        index_t key0 = work.blocks.first * Config.tile_k;

        Ring ring(lds);
        const auto first_k = ring.run_ahead(keys);
        const auto clear_unseen_keys = [&](const auto& views) {
            if (key0 < work.keys().first)
                block_clear_rows_outside<Config.warps * get_warp_size<Target>()>(
                    key0, work.keys(), transposed(Operands::as_values(views[number<1>{}])));
        };
        ring.prime_and(clear_unseen_keys, work.blocks.size(), keys, values);
        typename ScoreGemm::c_tile s;
        qk.multiply(s, q, first_k).wait_before_branch();

        // V is read here too, so that the matrix unit changes hands without a gap.
        const auto vector_phase = [&] {
            const auto [next_k, v] = ring.acquire(keys, values);
            ring.fill(keys, values);
            steps.score(s, key0);
            steps.softmax.update(s, o);
            auto p = steps.probabilities(s, key0);
            steps.softmax.pin(p);
            return make_tuple(p, pv.load_b(Operands::as_values(v)), next_k);
        };
        for (index_t next; (next = work.next_key(key0)) < work.key_end(); key0 = next) {
            const auto [p, v, next_k] = vector_phase();
            ring.matrix_phase([&] {
                const auto k = qk.load_b(next_k); // Into the registers that V leaves.
                pv.mma(o, p, v).template interleave_and_await<overlap{sizeof k}>();
                return qk.multiply(s, q, k);
            });
            ring.release();
        }
        auto [p, v, unused_k] = vector_phase();
        if constexpr (Operands::v_is_operand) clear_keys_from(work.key_end() - key0, v);
        ring.matrix_phase([&] { return pv.mma(o, p, v); });
        pending<typename Operands::ValueGemm>{o}.wait_before_branch();
        ring.drain();
    }

    /// The two halves never meet with a stage to spare, so the last keys are cleared in registers.
    template <class Tile>
    CK_TILE_DEVICE static void clear_keys_from(index_t first, Tile& v) {
        first -= Tile::distribution::calculate_index()[1];
        for_each_element(v, [&]<class T>(T& x, const auto& at) { x = at[1] < first ? x : T{}; });
    }
};

} // namespace ck_tile
