// The forward kernel for a target with a copy engine: blocks persist, one warpgroup loads, and the
// others multiply. What limits a warpgroup is the length of its own chain of instructions.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/forward/bulk_output.hpp"
#include "ck_tile/ops/fmha/forward/consumer_8_bit.hpp"
#include "ck_tile/ops/fmha/forward/producer.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
class FmhaFwdProducerConsumer {
    static constexpr index_t groups = Config.warps / 4;
    static constexpr index_t producer_registers = groups > 2 ? 32 : 40;
    using Roles = producer_consumer<Config.warps, (512 - producer_registers) / groups / 8 * 8,
                                    producer_registers>;

public:
    using Stages = FmhaFwdBulkStages<Target, Problem, Config>;
    using Output = FmhaFwdBulkOutput<Target, Stages>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = Stages::lds_bytes + Output::Epilogue::kLdsBytes;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const typename Stages::Arguments& arguments) const {
        let_next_kernel_start();
        char* const lds = get_block_lds<kLdsBytes>();
        Stages stages(arguments, lds);
        const Output output{arguments, lds + Stages::lds_bytes};
        Roles::run_warps([&](index_t warp) { fmha_fwd_produce(stages, warp); },
                         [&](index_t group) {
                             if constexpr (Stages::transposes_values)
                                 fmha_fwd_consume_8_bit<Config>(stages, output, group);
                             else
                                 consume_16_bit(stages, output, group);
                             Output::Epilogue::drain();
                         });
    }

private:
    using Work = typename Stages::Work;
    using ScoreGemm = typename Stages::ScoreGemm;
    using ValueGemm = typename Stages::ValueGemm;
    using Steps = typename Stages::Steps;
    using Softmax = decltype(Steps::softmax);
    static constexpr bool has_steps = BlockScores<Problem>::has_steps;

    /// Calls `step(block, is_plain)`. A plain block is not the item's first, needs no mask and has
    /// a positive scale, so those get a loop without the tests.
    template <class Step>
    CK_TILE_DEVICE static void for_each_block(const Stages& stages, const Work& work,
                                              const Steps& steps, Step step) {
        index_t block = work.blocks.first;
        CK_TILE_NO_UNROLL
        do {
            const FmhaBlocks plain = stages.dealer.notes_on(work).unmasked;
            step(block, bool_constant<false>{});
            block = work.next_block(block);
            if (block < plain.first || !(has_steps || steps.products_are_scores())) continue;
            CK_TILE_NO_UNROLL
            for (; block < plain.end; block = work.next_block(block))
                step(block, bool_constant<true>{});
        } while (block < work.blocks.end);
    }

    /// In its matrix phase a group starts this block's scores and the previous block's output, and
    /// during the others' it computes the softmax. The previous block may be the previous item's
    /// last, so the matrix unit does not idle between items.
    CK_TILE_DEVICE static void consume_16_bit(Stages& stages, const Output& output, index_t group) {
        const warpgroup_rotation<groups> rotation(group);
        const ScoreGemm qk;
        const ValueGemm pv;

        // The very first output is of whatever the LDS holds, and is thrown away.
        typename ValueGemm::c_tile o;
        clear_tile(o);
        typename ValueGemm::packed_a p{};
        auto v = stages.values.front()[number<0>{}];
        typename Softmax::template Rows<> normalisers{}; // Of the previous item.

        const index_t rounds = stages.for_each_work([&](const Work& work) {
            Steps steps(stages.arguments.params, work, work.row0);
            const auto q = stages.acquire_queries(work, group);
            for_each_block(stages, work, steps,
                           [&]<bool IsPlain>(index_t block, constant<IsPlain>) {
                               const index_t key0 = block * Config.tile_k;
                               const auto k = stages.keys.acquire()[number<0>{}];
                               typename ScoreGemm::c_tile s;
                               const auto [scores, outputs] = rotation.matrix_phase([&] {
                                   const auto first = qk.multiply(s, q, k);
                                   return make_tuple(first, pv.mma(o, p, transposed(v)));
                               });

                               scores.template wait<1>();
                               stages.keys.release();
                               stages.release_queries(work, block);
                               if constexpr (!IsPlain)
                                   steps.score(s, key0);
                               else if constexpr (has_steps)
                                   steps.score_unmasked(s, key0);
                               auto correction = steps.softmax.template follow_maximum<true>(s);

                               outputs.wait();
                               const bool is_first = !IsPlain && block == work.blocks.first;
                               if (!is_first || work.round > 0) stages.values.release();
                               if (is_first) correction = {true, normalisers};
                               Softmax::correct(o, correction);
                               if (is_first) {
                                   if (work.round > 0)
                                       output.store(stages.dealer.work_of(work.round - 1), o);
                                   ValueGemm::clear(o);
                               }
                               steps.softmax.exponentiate(s);
                               p = ValueGemm::pack_a(steps.probabilities(s, key0));
                               steps.softmax.pin();
                               v = stages.acquire_values(IsPlain ? FmhaBlocks{0, Config.tile_k}
                                                                 : stages.seen_in(work, block));
                           });
            normalisers = output.finish_rows(stages.dealer.work_of(work.round), steps.softmax);
        });
        if (rounds == 0) return;
        pv.mma(o, p, transposed(v)).wait();
        Softmax::correct(o, {true, normalisers});
        output.store(stages.dealer.work_of(rounds - 1), o);
    }
};

} // namespace ck_tile
