// The forward schedule for two warps on each SIMD of CDNA. A step has two phases, and the block's
// halves are always in different ones:
//
//   first half    softmax j          P V j, Q K j+1     softmax j+1
//   second half   P V j-1, Q K j     softmax j          P V j, Q K j+1
//
// So one warp of a SIMD keeps the matrix unit busy while its partner uses the vector unit.
#pragma once

#include "ck_tile/core/pipeline/ring/ping_pong_ring.hpp"
#include "ck_tile/ops/fmha/block/prescale.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/operands.hpp"
#include "ck_tile/ops/gemm/block/interleaved_product.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdPingPong {
    using Operands = FmhaFwdOperands<Target, Problem, Config>;
    using Params = typename Operands::Params;
    using Work = typename Operands::Work;
    using Scale = Prescale<Target, typename Operands::Element>;
    /// A stage holds what one matrix phase needs: V of a block and K of the next.
    using Ring = ping_pong_ring<ping_pong_config{Config.stages, true},
                                typename Scale::template loader<typename Operands::KeyLoader>,
                                typename Scale::template loader<typename Operands::ValueLoader>>;
    static_assert(!Config.q_in_lds, "ck_tile: ping-pong attention keeps Q in registers");

    static constexpr index_t lds_bytes = Ring::lds_bytes;

    CK_TILE_DEVICE static void run(const Params& params, const Work& work, char* lds) {
        // Nothing hides a block's start. These spare its addresses their signs and some branches,
        // and the copy lets one wait cover all their arguments.
        const auto& slice = work.slice;
        const index_t rows = slice.rows();
        __builtin_assume(work.row0 >= 0 && work.row0 < rows && rows > 0);
        __builtin_assume(slice.head >= 0 && slice.queries.batch >= 0 &&
                         slice.queries.first_row >= 0);
        __builtin_assume(slice.head_k >= 0 && slice.keys.batch >= 0 && slice.keys.first_row >= 0);
        const Params tensors = params;

        const Scale k_scale = Scale::template of_keys<Config.warps, Operands::head_dim>(
            Operands::source(tensors.k, tensors.shape.head_dim, tensors, work), work.keys(), lds);
        const Scale v_scale = Scale::template of_keys<Config.warps, Operands::head_dim_v>(
            Operands::source(tensors.v, tensors.shape.head_dim_v, tensors, work), work.keys(), lds);
        Ring ring(lds);
        // A causal mask leaves the last rows the most keys. They go to the half that leads, and
        // share their SIMDs with the first rows.
        const index_t warp = Operands::group();
        const index_t row0 =
            work.row0 + (ring.leads() ? 7 - warp : warp - 4) * Operands::group_rows;
        // The other half's Q would hold up the first keys, and is not needed as soon.
        decltype(Operands::request_q(tensors, work, row0)) q;
        const bool loads_early = Scale::is_needed || ring.leads();
        if (loads_early) q = Operands::request_q(tensors, work, row0);
        auto keys = k_scale.applied_by(Operands::walk_keys(tensors, work));
        auto values = v_scale.applied_by(Operands::walk_values(tensors, work));
        ring.request_ahead(work.blocks.size(), keys, values);
        if constexpr (Ring::can_peek)
            if (!ring.leads() && work.blocks.size() > 0) {
                q = Operands::request_q(tensors, work, row0);
                Ring::template await_ahead<sizeof q / 16>();
            }

        const Scale q_scale = Scale::of_tile(q);
        const auto queries = [&] {
            if (!Ring::can_peek && !loads_early) q = Operands::request_q(tensors, work, row0);
            return convert_layout<typename Queries::distribution>(q_scale.applied_to(q));
        };
        Steps steps(params, work, row0, q_scale.inverse() * k_scale.inverse());
        FmhaFwdResults results;
        steps.read_ending(results);
        Output o;
        index_t key0 = work.blocks.first * Config.tile_k;
        if (work.blocks.size() > 0) [[likely]]
            attend(work, row0, key0, ring, queries, keys, values, steps, o);
        else
            o = materialized(Output{}); // Or every tile would clear O before its first product.
        const auto next_step = [&] { return (key0 = work.next_key(key0)) < work.key_end(); };
        ring.leave(
            [&] {
                // With loads through registers, clang would pay for the sparing branch with copies
                // in every step.
                steps.template finish<Ring::can_peek>(o, v_scale.inverse());
                // Packed arithmetic waits for the partner's product, and here a barrier would too.
                if constexpr (!Ring::can_peek) o = materialized(o);
            },
            [&] { steps.store(o); }, next_step, keys, values);
    }

private:
    using Steps = typename Operands::Steps;
    using ScoreGemm = typename Operands::ScoreGemm;
    using ValueGemm = typename Operands::ValueGemm;
    using Queries = typename ScoreGemm::a_tile;
    using Output = typename ValueGemm::c_tile;

    /// Whether Q and O take over half of a lane's registers.
    static constexpr bool is_crowded = sizeof(Queries) + sizeof(Output) > 512;
    /// About four parts of K or V, or three.
    using Ahead = ahead_bytes<(is_crowded ? 48 : 64) * 32 / max(Config.instruction, 16)>;
    /// A vector phase begins with requests for tiles, which leave the vector unit to the partner.
    /// So a matrix phase begins by adding up the exponentials, if they can be kept until then.
    static constexpr bool adds_late = !is_crowded && Steps::keeps_exponentials;

    /// Leaves `key0` at the wave's last block, whose matrix phase has not been ended.
    template <class GetQueries, class Keys, class Values>
    CK_TILE_DEVICE static void attend(const Work& work, index_t row0, index_t& key0, Ring& ring,
                                      GetQueries queries, Keys& keys, Values& values, Steps& steps,
                                      Output& o) {
        typename ScoreGemm::c_tile s{};
        // All this is done while the first tiles are on their way.
        typename Steps::Kept kept = steps.draw(key0);
        const FmhaBlocks plain = steps.template plain_keys<Config.tile_k>();
        // Under a causal mask, the warps of the earlier rows are done sooner.
        const index_t end = warp_uniform(
            min(work.mask.template key_blocks<1>(row0, Operands::group_rows).end, work.key_end()));
        Queries q;
        if constexpr (Ring::can_peek) q = materialized(queries());
        auto tiles = ring.prime_ahead(keys, values);
        if (key0 < work.keys().first) [[unlikely]]
            block_clear_rows_outside<Config.warps * get_warp_size<Target>()>(
                key0, work.keys(), transposed(Operands::as_values(tiles[number<1>{}])));
        if constexpr (!Ring::can_peek) q = queries();
        // Where the ring allows it, each Q K starts the reads of the next P V.
        const auto value_product = [](const auto& views) {
            return interleaved_product(ValueGemm{}, Operands::as_values(views[number<1>{}]),
                                       Ahead{});
        };
        auto v = value_product(tiles);
        const auto first_scores = [&](const auto& k_tile) {
            interleaved_product k(ScoreGemm{}, k_tile, Ahead{});
            k.start();
            const auto clear = [&](index_t share, index_t shares) {
                steps.softmax.clear(o, share, shares);
            };
            if constexpr (Ring::can_peek)
                k.mma(s, q, clear, v).pin();
            else
                k.mma(s, q, clear).wait_before_branch();
        };
        ring.phase_ahead(first_scores, keys, values);

        const auto add_up = [&](index_t share, index_t shares) {
            // In eight bunches: smaller ones would get in the way of the partner's exponentials.
            const index_t gap = max(shares / 16, 1), bunches = max(shares / gap / 2, 1);
            if (!adds_late || (share + 1) % gap != 0) return;
            // The first is halved if the first instructions have V's addresses to compute.
            const index_t halves = Ring::can_peek && shares > 1 ? 1 : 0, bunch = share / gap;
            if (bunch < 2 * halves)
                steps.softmax.add_up(s, bunch, 2 * bunches);
            else
                steps.softmax.add_up(s, bunch - halves, bunches);
        };
        const auto hold_turn = [](index_t share, index_t shares) {
            if (share == shares / 2 - 1) Ring::hold_turn();
        };
        // Without holes the test needs no next key, which saves a step an instruction.
        const auto is_last = [&] {
            return Work::mask_type::has_holes ? work.next_key(key0) >= end
                                              : key0 >= end - Config.tile_k;
        };
        const auto vector_phase = [&] {
            if constexpr (!Ring::can_peek) tiles = ring.acquire(keys, values);
            if (__builtin_expect(!plain.contains(key0), Steps::edits_scores))
                steps.score_edge(s, key0);
            steps.softmax.follow_maximum_sparingly(s, o);
            steps.softmax.take_exponentials(s);
            if constexpr (!adds_late) steps.softmax.add_up(s);
            return ValueGemm::pack_a(steps.probabilities_beside_partner(s, kept));
        };
        // The last step leaves between its products, unless its first is of another kind.
        while (!Operands::v_is_operand || !is_last()) {
            const auto p = vector_phase();
            ring.begin_matrix_phase();
            if constexpr (!Ring::can_peek) (v = value_product(tiles)).start();
            if constexpr (Problem::features.dropout)
                if (!is_last()) kept = steps.draw(work.next_key(key0));
            interleaved_product k(ScoreGemm{}, tiles[number<0>{}], Ahead{});
            v.mma(o, p, add_up, k).pin();
            if (!Operands::v_is_operand && is_last()) [[unlikely]]
                return;
            key0 = work.next_key(key0);
            clear_tile(s);
            if constexpr (Ring::can_peek) {
                tiles = ring.peek();
                k.mma(s, q, hold_turn, v = value_product(tiles)).pin();
                ring.end_matrix_phase();
            } else {
                k.begin_mma(s, q).pin();
                ring.end_matrix_phase([&] { return k.finish_mma(s, q); });
            }
            ring.fill(keys, values);
            ring.release();
        }
        if constexpr (Operands::v_is_operand) {
            const auto p = vector_phase();
            ring.begin_matrix_phase();
            add_up(0, 1);
            last_product(o, p, tiles[number<1>{}], work.key_end() - key0);
        }
    }

    /// The two halves never meet with a stage to spare, so keys past the end are cleared in
    /// registers.
    template <class View>
    CK_TILE_DEVICE static void last_product(Output& o, const typename ValueGemm::a_tile& p,
                                            const View& tile, index_t keys_left) {
        auto v = ValueGemm::load_b(Operands::as_values(tile));
        const index_t left = keys_left - ValueGemm::b_distribution::calculate_index()[1];
        for_each_element(v, [&]<class T>(T& x, const auto& at) { x = at[1] < left ? x : T{}; });
        ValueGemm{}.mma(o, p, v).pin();
    }
};

} // namespace ck_tile
