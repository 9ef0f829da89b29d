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
    using Guessing = GuessingSoftmax<Scores, typename Stages::Element>;
    const typename Stages::ScoreGemm qk;
    const ValueGemm pv;
    auto& ring = stages.keys;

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
        // Adds a block's product to O, given its `first` columns. Each part is added while the next
        // is multiplied.
        const auto finish_block = [&](PartTile& first, const auto& p, const auto& v) {
            PartTile second;
            static_for<0, parts>{}([&]<index_t Which>(number<Which>) {
                PartTile& part = Which % 2 == 0 ? first : second;
                if constexpr (Which + 1 < parts) {
                    static_cast<void>(start_part(Which % 2 == 0 ? second : first, p, v, Which + 1));
                    pending<ValueGemm>{part}.template wait<1>();
                } else {
                    if constexpr (Which > 0) pending<ValueGemm>{part}.wait();
                    ring.pop();
                }
                CK_TILE_UNROLL
                for (index_t slot = 0; slot < PartTile::slot_count; ++slot)
                    o.slots[Which * PartTile::slot_count + slot] += part.slots[slot];
            });
        };

        const auto attend = [&] {
            ring.await();
            constexpr index_t rows = Config.tile_q / Config.warps * 4;
            const FmhaBlocks seen =
                work.mask.template key_blocks<Config.tile_k>(work.row0 + group * rows, rows);
            if (block < seen.first || block >= seen.end) { // Only other groups see these keys.
                stages.release_queries(work, block);
                ring.pop();
                return;
            }
            const auto [k, v] = ring.front();
            ScoreTile s;
            qk.multiply(s, q, k).wait();
            stages.release_queries(work, block);
            steps.score(s, block * Config.tile_k);
            steps.softmax.update(s, o);
            const auto p = probabilities(s);
            PartTile part;
            start_part(part, p, v, 0).wait();
            finish_block(part, p, v);
        };

        // Takes the blocks before `end`, which need no mask and of which none is the item's last.
        // It stops at one with a score so far ahead that `attend` must take it.
        const auto attend_by_guessing = [&](index_t end) {
            Guessing softmax(steps.softmax);
            ring.await();
            CK_TILE_NO_UNROLL
            for (; block < end; ++block) {
                const auto [k, v] = ring.front();
                ScoreTile s;
                qk.multiply(s, q, k).wait();
                auto guess = softmax.exponentiate(s);
                auto p = probabilities(s); // Before the test, to hide among the exponentials.
                if (Guessing::has_failed(guess)) {
                    softmax.recover(guess, s, o);
                    p = probabilities(s);
                }
                PartTile part;
                const auto outputs = start_part(part, p, v, 0);
                // A warp cannot repeat a wgmma alone, so the whole warpgroup gives up together.
                const bool is_lost = warpgroup_any(group, guess.is_lost());
                ring.template await<1>();
                outputs.wait();
                if (__builtin_expect(is_lost, 0)) break;
                softmax.accept(guess);
                finish_block(part, p, v);
            }
            softmax.hand_back();
        };

        const FmhaBlocks plain =
            work.mask.template unmasked_blocks<Config.tile_k>(work.row0, Config.tile_q);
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
        steps.finish(o);
        output.store(output.rows_of(work), o);
    });
}

} // namespace ck_tile
