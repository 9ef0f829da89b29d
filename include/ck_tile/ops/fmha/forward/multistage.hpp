// The plain forward schedule: every warp does the same, while a ring of stages loads ahead.
#pragma once

#include "ck_tile/core/pipeline/ring/stage_ring.hpp"
#include "ck_tile/ops/fmha/block/prescale.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/operands.hpp"

namespace ck_tile {

template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdMultistage {
    using Operands = FmhaFwdOperands<Target, Problem, Config>;
    using Params = typename Operands::Params;
    using Work = typename Operands::Work;
    using Ring =
        stage_ring<Config.stages, typename Operands::KeyLoader, typename Operands::ValueLoader>;

    static constexpr index_t lds_bytes = Ring::lds_bytes + Operands::q_lds_bytes;

    CK_TILE_DEVICE static void run(const Params& params, const Work& work, char* lds) {
        const FmhaBlocks wanted = work.keys();
        const Scale k_scale = Scale::template of_keys<Config.warps, Operands::head_dim>(
            Operands::source(params.k, params.shape.head_dim, params, work), wanted, lds);
        const Scale v_scale = Scale::template of_keys<Config.warps, Operands::head_dim_v>(
            Operands::source(params.v, params.shape.head_dim_v, params, work), wanted, lds);
        auto keys = Operands::walk_keys(params, work);
        auto values = Operands::walk_values(params, work);
        Ring ring(lds);
        ring.prime(keys, values);

        const index_t row0 = work.row0 + Operands::group() * Operands::group_rows;
        const auto stored_q = Operands::load_q(params, work, row0, lds + Ring::lds_bytes);
        const Scale q_scale = Scale::of_tile(stored_q);
        const auto q = q_scale.applied_to(stored_q);
        const FmhaBlocks seen =
            work.mask.template key_blocks<Config.tile_k>(row0, Operands::group_rows);
        typename Operands::Steps steps(params, work, row0, q_scale.inverse() * k_scale.inverse());
        const ScoreGemm qk;
        const ValueGemm pv;
        typename ValueGemm::c_tile o{};
        if constexpr (!Config.q_in_lds) ring.await_other_loads();

        for (index_t block = work.blocks.first; block < work.blocks.end;
             block = work.next_block(block)) {
            const auto [k, v] = ring.acquire(keys, values);
            ring.fill(keys, values);
            const index_t key0 = block * Config.tile_k;
            if (__builtin_expect(key0 < wanted.first ||
                                     (Operands::v_is_operand && key0 + Config.tile_k > wanted.end),
                                 0))
                block_clear_rows_outside<threads>(key0, wanted, transposed(Operands::as_values(v)));
            k_scale.template apply_in_lds<threads>(k);
            v_scale.template apply_in_lds<threads>(v);
            // Warps whose own rows see none of these keys only help to load.
            if (block >= seen.first && block < seen.end) {
                typename ScoreGemm::c_tile s;
                qk.multiply(s, q, k).template read_ahead<Config.q_in_lds>().wait_before_branch();
                steps.score(s, key0);
                steps.softmax.update(s, o);
                const auto p = ValueGemm::pack_a(steps.probabilities(s, key0));
                pv.mma(o, p, Operands::as_values(v))
                    .template read_ahead<false, ValueGemm::reads_any_major>()
                    .wait();
            }
            ring.release();
        }
        pending<ValueGemm>{o}.wait_before_branch();
        ring.drain();
        steps.finish(o, v_scale.inverse());
        steps.store(o);
    }

private:
    using Scale = Prescale<Target, typename Operands::Element>;
    using ScoreGemm = typename Operands::ScoreGemm;
    using ValueGemm = typename Operands::ValueGemm;
    static constexpr index_t threads = Config.warps * get_warp_size<Target>();
};

} // namespace ck_tile
