// The forward kernel for a target with a copy engine: blocks persist, one warpgroup feeds, and the
// others multiply. What limits a warpgroup is the length of its own chain of instructions.
#pragma once

#include "ck_tile/ops/fmha/forward/bulk_feed.hpp"
#include "ck_tile/ops/fmha/forward/consumer_8_bit.hpp"

namespace ck_tile::detail::fmha {

template <target Target, class Problem, FmhaFwdConfig Config>
class FwdProducerConsumer {
public:
    using Feed = FwdBulkFeed<Target, Problem, Config>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 32 * (Config.warps + 4), kLdsBytes = Feed::lds_bytes;

    CK_TILE_DEVICE void operator()(const typename Feed::Arguments& arguments) const {
        constexpr index_t feed_registers = groups == 2 ? 40 : 32;
        Feed feed(arguments, get_block_lds<kLdsBytes>());
        const index_t warp = get_uniform_warp_id();
        if (warp < Config.warps) {
            claim_registers<(512 - feed_registers) / groups / 8 * 8>();

            if constexpr (sizeof(typename Problem::element_type) == 1)
                consume_8_bit<Problem, Config>(feed, warp / 4);
            else
                consume_16_bit(feed, Turns(warp / 4));
            Feed::Epilogue::drain();
        } else {
            give_up_registers<feed_registers>();
            feed.serve(warp - Config.warps);
        }
    }

private:
    using Work = typename Feed::Work;
    using ScoreGemm = typename Feed::ScoreGemm;
    using ValueGemm = typename Feed::ValueGemm;
    using OutputTile = typename Feed::OutputTile;
    using Steps = FmhaFwdSteps<Problem, Work, typename ScoreGemm::c_distribution>;
    using Softmax = decltype(Steps::softmax);
    static constexpr index_t groups = Config.warps / 4;
    static constexpr bool has_steps = BlockScores<Problem>::has_steps;

    /// Lets the warpgroups through a stretch of code one at a time, in rotation.
    class Turns {
    public:
        CK_TILE_DEVICE explicit Turns(index_t group)
            : own_{1 + group, 256}, next_{1 + (group + 1) % groups, 256} {
            if (group == groups - 1) pass();
        }
        CK_TILE_DEVICE void take() const { own_.arrive_and_wait(); }
        CK_TILE_DEVICE void pass() const { next_.arrive(); }

    private:
        group_barrier own_, next_;
    };

    /// Calls `step(block, is_plain)`. A plain block is not the item's first, needs no mask and has
    /// a positive scale, so those get a loop without the tests.
    template <class Step>
    CK_TILE_DEVICE static void for_each_block(const Work& work, const Steps& steps, Step step) {
        const FmhaBlocks plain =
            work.mask.template unmasked_blocks<Config.tile_k>(work.row0, Config.tile_q);
        const index_t plain_end =
            has_steps || steps.products_are_scores() ? min(plain.end, work.blocks.end) : 0;
        index_t block = work.blocks.first;
        CK_TILE_NO_UNROLL
        do {
            step(block, bool_constant<false>{});
            block = work.next_block(block);
            if (block < plain.first) continue;
            CK_TILE_NO_UNROLL
            for (; block < plain_end; ++block) step(block, bool_constant<true>{});
        } while (block < work.blocks.end);
    }

    /// The groups take turns on the matrix unit. In its turn a group starts this block's scores and
    /// the previous block's output, and in the others' turns it computes the softmax. The previous
    /// block may be the previous item's last, so the unit does not idle between items.
    CK_TILE_DEVICE static void consume_16_bit(Feed& feed, const Turns& turns) {
        const ScoreGemm qk;
        const ValueGemm pv;

        // The very first output is of whatever the LDS holds, and is thrown away.
        OutputTile o;
        clear_tile(o);
        typename ValueGemm::packed_a p{};
        auto v = feed.any_values();
        bool has_begun = false;
        // Of the previous item.
        typename Feed::Rows rows{};
        typename Softmax::template Rows<> normalisers{};

        feed.for_each_work([&](const Work& work) {
            Steps steps(feed.params(), work, work.row0);
            const auto q = feed.acquire_queries();
            for_each_block(work, steps, [&]<bool IsPlain>(index_t block, constant<IsPlain>) {
                const index_t key0 = block * Config.tile_k;
                const auto k = feed.keys().acquire()[number<0>{}];
                typename ScoreGemm::c_tile s;
                turns.take();
                const auto scores = qk.multiply(s, q, k);
                const auto outputs = pv.mma(o, p, v);
                turns.pass();

                scores.template wait<1>();
                feed.keys().release();
                feed.release_queries(work, block);
                if constexpr (!IsPlain)
                    steps.score(s, key0);
                else if constexpr (has_steps)
                    steps.score_unmasked(s, key0);
                auto correction = steps.softmax.follow_maximum(s);

                outputs.wait();
                if (IsPlain || has_begun) feed.release_values();
                const bool is_first = !IsPlain && block == work.blocks.first;
                if (is_first) correction = {true, normalisers};
                Softmax::correct(o, correction);
                if (is_first) {
                    if (has_begun) feed.store(rows, o);
                    clear_tile(o);
                    pin_registers(o.slots.data); // Or the zeros get registers of their own.
                    has_begun = true;
                }
                steps.softmax.exponentiate(s);
                p = ValueGemm::pack_a(steps.probabilities(s, key0));
                steps.softmax.pin();
                v = feed.template acquire_values<IsPlain>(work, block);
            });
            normalisers = steps.finish_rows();
            rows = Feed::rows_of(work);
        });
        if (!has_begun) return;
        pv.mma(o, p, v).wait();
        Softmax::correct(o, {true, normalisers});
        feed.store(rows, o);
    }
};

} // namespace ck_tile::detail::fmha
