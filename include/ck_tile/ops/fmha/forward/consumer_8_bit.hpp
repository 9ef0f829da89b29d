// What a consumer warpgroup of the producer and consumer forward kernel does with 8-bit tensors.
//
// wgmma sums 8-bit products in about 14 bits, in which a long row's later keys would be lost, so
// each block's product is added in fp32. That leaves no registers to overlap a group's products
// with its own softmax. The groups overlap each other instead, and each vector instruction counts.
#pragma once

#include "ck_tile/ops/fmha/block/softmax_guess.hpp"
#include "ck_tile/ops/fmha/block/transpose_values.hpp"
#include "ck_tile/ops/fmha/forward/bulk_stages.hpp"

namespace ck_tile {

template <FmhaFwdConfig Config, class Stages, class Output>
CK_TILE_DEVICE void fmha_fwd_consume_8_bit(Stages& stages, const Output& output, index_t group) {
    using Work = typename Stages::Work;
    using Scores = typename Stages::ScoreGemm::c_distribution;
    using ScoreTile = typename Stages::ScoreGemm::c_tile;
    using ValueGemm = typename Stages::ValuePartGemm;
    using PartTile = typename ValueGemm::c_tile;
    using OutputTile = typename Stages::ValueGemm::c_tile;
    constexpr index_t part_columns = ValueGemm::config.n, parts = Stages::head_dim_v / part_columns;
    using Softmax = typename Output::Softmax;
    using Guessing = GuessingSoftmax<Scores, typename Stages::Element>;
    const typename Stages::ScoreGemm qk;
    const ValueGemm pv;
    constexpr bool is_shared = Stages::shares_stages;
    auto& keys = stages.keys;
    auto& values = stages.transposed_ring();
    const auto await_values = [&] {
        if constexpr (!is_shared) values.await();
        return values.front()[number<is_shared ? 1 : 0>{}];
    };
    const auto pop_keys = [&] {
        if constexpr (!is_shared) keys.pop();
    };

    stages.for_each_work([&](const Work& work) {
        typename Stages::Steps steps(stages.arguments.params, work, work.row0);
        const auto q = stages.acquire_queries(work, group);
        index_t block = work.blocks.first;
        OutputTile o;
        clear_tile(o);

        const auto probabilities = [&](ScoreTile s) {
            return ValueGemm::pack_a(
                steps.probabilities(s, block * Config.tile_k, [](const auto& tile) {
                    return convert_layout<typename ValueGemm::a_distribution>(
                        with_keys_renumbered(tile));
                }));
        };
        const auto start_part = [&](PartTile& part, const auto& p, const auto& v, index_t which) {
            return pv.multiply(part, p, subtile<part_columns, Config.tile_k>(v, which, 0));
        };
        // Adds a block's product to O times `rescale`, given its `first` columns. Each part is
        // added while the next is multiplied.
        const auto finish_block = [&](PartTile& first, const auto& p, const auto& v,
                                      const auto& rescale) {
            const auto factors = broadcast_tile<1>(rescale, first);
            PartTile second;
            static_for<0, parts>{}([&]<index_t Which>(number<Which>) {
                PartTile& part = Which % 2 == 0 ? first : second;
                if constexpr (Which + 1 < parts) {
                    static_cast<void>(start_part(Which % 2 == 0 ? second : first, p, v, Which + 1));
                    pending<ValueGemm>{part}.template wait<1>();
                } else {
                    if constexpr (Which > 0) pending<ValueGemm>{part}.wait();
                    values.pop();
                }
                CK_TILE_UNROLL
                for (index_t slot = 0; slot < PartTile::slot_count; ++slot) {
                    float& sum = o.slots[Which * PartTile::slot_count + slot];
                    sum = __builtin_fmaf(sum, factors.slots[slot], part.slots[slot]);
                }
            });
        };

        const auto attend = [&] {
            keys.await();
            constexpr index_t rows = Config.tile_q / Config.warps * 4;
            const FmhaBlocks seen =
                work.mask.template key_blocks<Config.tile_k>(work.row0 + group * rows, rows);
            if (block < seen.first || block >= seen.end) { // Only other groups see these keys.
                stages.release_queries(work, block);
                pop_keys();
                await_values();
                values.pop();
                return;
            }
            ScoreTile s;
            qk.multiply(s, q, keys.front()[number<0>{}]).wait();
            pop_keys();
            stages.release_queries(work, block);
            steps.score(s, block * Config.tile_k);
            const auto correction = steps.softmax.template follow_maximum<true>(s);
            steps.softmax.exponentiate(s);
            const auto p = probabilities(s);
            const auto v = await_values();
            PartTile part;
            start_part(part, p, v, 0).wait();
            finish_block(part, p, v, correction.factor);
        };

        // Takes the blocks before `end`, which need no mask and of which none is the item's last.
        // It stops at one with a score so far ahead that `attend` must take it.
        const auto attend_by_guessing = [&](index_t end) {
            Guessing softmax(steps.softmax);
            if constexpr (is_shared) keys.await();
            CK_TILE_NO_UNROLL
            for (; block < end; ++block) {
                if constexpr (!is_shared) keys.await();
                ScoreTile s;
                qk.multiply(s, q, keys.front()[number<0>{}]).wait();
                auto guess = softmax.exponentiate(s);
                auto p = probabilities(s); // Before the test, to hide among the exponentials.
                if (Guessing::has_failed(guess)) {
                    softmax.recover(guess, s);
                    p = probabilities(s);
                }
                const auto v = await_values();
                PartTile part;
                const auto outputs = start_part(part, p, v, 0);
                // A warp cannot repeat a wgmma alone, so the whole warpgroup gives up together.
                const bool is_lost = warpgroup_any(group, guess.is_lost());
                if constexpr (is_shared) keys.template await<1>();
                outputs.wait();
                if (__builtin_expect(is_lost, 0)) {
                    Softmax::correct(o, {true, guess.rescale});
                    break;
                }
                pop_keys();
                softmax.accept(guess);
                finish_block(part, p, v, guess.rescale);
            }
            softmax.hand_back();
        };

        const FmhaBlocks plain = stages.dealer.notes_on(work).unmasked;
        const index_t plain_end =
            steps.products_are_scores() ? min(plain.end, work.blocks.end - 1) : 0;
        CK_TILE_NO_UNROLL
        do {
            attend();
            block = work.next_block(block);
            if (block >= plain.first && block < plain_end &&
                !warpgroup_any(group, !Guessing::can_take_over(steps.softmax)))
                attend_by_guessing(plain_end);
        } while (block < work.blocks.end);
        const Work same = stages.dealer.work_of(work.round);
        Softmax::correct(o, {true, output.finish_rows(same, steps.softmax)});
        output.store(same, o);
    });
}

} // namespace ck_tile
