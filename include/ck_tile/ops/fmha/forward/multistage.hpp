// The plain forward schedule: every warp does the same, while a ring of stages loads ahead.
#pragma once

#include "ck_tile/core/pipeline/ring/stage_ring.hpp"
#include "ck_tile/ops/fmha/block/prescale.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/operands.hpp"

namespace ck_tile::detail::fmha {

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
            Rows(params.k, params.cache, work.slice), wanted, params.shape.head_dim, lds);
        const Scale v_scale = Scale::template of_keys<Config.warps, Operands::head_dim_v>(
            Rows(params.v, params.cache, work.slice), wanted, params.shape.head_dim_v, lds);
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
        const typename Operands::ScoreGemm qk;
        const typename Operands::ValueGemm pv;
        typename Operands::ValueGemm::c_tile o{};

        // Left to the compiler, the wait for Q would land in the loop and drain the ring.
        if constexpr (!Config.q_in_lds) s_waitcnt<0>();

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
                typename Operands::ScoreGemm::c_tile s;
                qk.multiply(s, q, k).wait();
                read_ahead<typename Operands::ScoreGemm, Config.q_in_lds>();
                wait_for_matrix_results<Config.instruction, typename Operands::Element>();
                steps.score(s, key0);
                steps.softmax.update(s, o);
                auto p = convert_layout<typename Operands::ValueGemm::a_distribution>(
                    steps.probabilities(s, key0));
                if constexpr (Config.form == mma_form::fma_shuffle) {
                    // Or V is fetched, into more registers than there are, while P is computed.
                    p = opaque(p);
                    schedule_barrier();
                }
                pv.mma(o, p, Operands::as_values(v)).wait();
                read_ahead<typename Operands::ValueGemm, false>();
            }
            ring.release();
        }
        wait_for_matrix_results<Config.instruction, typename Operands::Element>();
        ring.drain();
        steps.finish(o, v_scale.inverse());
        steps.store(o);
    }

private:
    using Scale = Prescale<Target, typename Operands::Element>;
    using Rows = typename Operands::Rows;
    static constexpr index_t threads = Config.warps * get_warp_size<Target>();

    /// Keeps a product's LDS reads one turn ahead of the matrix instructions that need them: far
    /// enough to hide their latency, and near enough to need few registers.
    template <class Gemm, bool ReadsA>
    CK_TILE_DEVICE static void read_ahead() {
        using Element = typename Operands::Element;
        if constexpr (!Gemm::is_asynchronous && has_matrix_instruction<Target, Element, Element>) {
            constexpr index_t bytes =
                sizeof(typename Gemm::b_tile) + (ReadsA ? sizeof(typename Gemm::a_tile) : 0);
            constexpr index_t finest =
                greatest_common_divisor(Gemm::atom_count, max(bytes / 16, 1));
            constexpr index_t turns = finest == bytes / 16 && finest % 2 == 0 ? finest / 2 : finest;
            constexpr bool transposes =
                std::is_same_v<Gemm, typename Operands::ValueGemm> && Gemm::reads_any_major;
            constexpr index_t reads = bytes / turns / (transposes ? 8 : 16);
            schedule_group<instruction::lds_read, reads>();
            static_for<0, turns>{}([](auto) {
                schedule_group<instruction::lds_read, reads>();
                schedule_group<instruction::matrix, Gemm::atom_count / turns>();
            });
        }
    }
};

} // namespace ck_tile::detail::fmha
