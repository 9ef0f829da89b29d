// The forward kernel for a target with a copy engine. Blocks persist. One warp each feeds Q, K and
// V, and the warpgroups take turns on the matrix unit: in its turn a group starts this block's
// scores and the previous block's output, and in the others' turns it computes the softmax. The
// previous block may belong to the previous item of work, so the unit does not idle between items.
#pragma once

#include "ck_tile/ops/epilogue/bulk_epilogue.hpp"
#include "ck_tile/ops/fmha/pipeline/fwd_bulk_values.hpp"
#include "ck_tile/ops/fmha/pipeline/fwd_config.hpp"
#include "ck_tile/ops/fmha/pipeline/fwd_steps.hpp"
#include "ck_tile/ops/fmha/pipeline/fwd_tour.hpp"

namespace ck_tile::detail::fmha {

template <target Target, class Problem, FmhaFwdConfig Config>
class FwdProducerConsumer {
    using Element = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using Work = FmhaFwdWork<Variant, Config.tile_q, Config.tile_k>;
    static constexpr index_t head_dim = padded_head_dim<Element>(Problem::head_dim);
    static constexpr index_t head_dim_v = padded_head_dim<Element>(Problem::head_dim_v);
    static constexpr index_t groups = Config.warps / 4;
    /// By a warpgroup of its own, after the one that drives the copy engine.
    static constexpr bool turns_values = sizeof(Element) == 1;

    using ScoreGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, Config.tile_k, head_dim, Config.warps}>;
    using ValueGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, head_dim_v, Config.tile_k, Config.warps}>;
    using Steps = FmhaFwdSteps<Problem, Work, typename ScoreGemm::c_distribution>;
    using Softmax = decltype(Steps::softmax);
    using OutputTile = typename ValueGemm::c_tile;

    template <index_t Rows, index_t Columns>
    using Loader =
        bulk_loader<Target, Element, loader_config{Rows, Columns, 0, 1, load_method::bulk}>;

public:
    using QueryLoader = Loader<Config.tile_q, head_dim>;
    using KeyLoader = Loader<Config.tile_k, head_dim>;
    using ValueLoader = Loader<Config.tile_k, head_dim_v>;
    /// The type of O that the copy engine stores.
    using Output = std::conditional_t<turns_values, bf16_t, Element>;
    using Epilogue = BulkEpilogue<Output, OutputTile>;

    struct Arguments {
        bulk_source q, k, v, o;
        FmhaFwdParams<Variant> params;
        fwd_tour tour;
    };

private:
    using GeneralEpilogue = CShuffleEpilogue<Target, OutputTile, Epilogue::kLdsBytes>;
    using QueryRing = bulk_ring<1, QueryLoader>;
    using KeyRing = bulk_ring<Config.stages, KeyLoader>;
    using ValueRing = bulk_ring<Config.stages, ValueLoader>;
    using TurnedRing = bulk_ring<2, Loader<head_dim_v, Config.tile_k>>;
    static constexpr index_t keys_at = QueryRing::lds_bytes,
                             values_at = keys_at + KeyRing::lds_bytes;
    static constexpr index_t turned_at = values_at + ValueRing::lds_bytes;
    static constexpr index_t output_at = turned_at + (turns_values ? TurnedRing::lds_bytes : 0);

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 128 * (groups + 1 + turns_values);
    static constexpr index_t kLdsBytes = output_at + Epilogue::kLdsBytes;
    static_assert(GeneralEpilogue::kLdsBytes == Epilogue::kLdsBytes,
                  "each warp has one piece of LDS for both");

    CK_TILE_DEVICE void operator()(const Arguments& arguments) const {
        char* const lds = get_block_lds<kLdsBytes>();
        Rings rings{QueryRing(lds), KeyRing(lds + keys_at), ValueRing(lds + values_at),
                    TurnedRing(lds + turned_at)};
        rings.queries.initialize(Config.warps);
        rings.keys.initialize(Config.warps);
        rings.values.initialize(turns_values ? 4 : Config.warps);
        if constexpr (turns_values) rings.turned.initialize(Config.warps, 4);
        block_barrier();

        constexpr index_t helper_registers = groups == 2 ? 40 : 32;
        constexpr index_t registers =
            (512 - (1 + turns_values) * helper_registers) / groups / 8 * 8;
        const index_t warp = get_uniform_warp_id();
        if (warp < Config.warps) {
            claim_registers<registers>();
            consume(arguments, rings, warp / 4, lds + output_at);
        } else {
            give_up_registers<helper_registers>();
            if (warp < Config.warps + 3) produce(arguments, rings, warp - Config.warps);
            if constexpr (turns_values)
                if (warp >= Config.warps + 4) turn(arguments, rings);
        }
    }

private:
    struct Rings {
        QueryRing queries;
        KeyRing keys;
        ValueRing values;
        TurnedRing turned;
    };

    /// Rows whose last product is still to come.
    struct Unfinished {
        typename Softmax::template Rows<> factors;
        tile_place place;
        index_t rows = 0; ///< From `place` to the end of the sequence.
    };

    /// An item that sees no key takes one block all the same, which its mask then hides.
    template <class Visit>
    CK_TILE_DEVICE static void for_each_work(const Arguments& arguments, Visit visit) {
        arguments.tour.for_each(arguments.params.order, get_block_id(), [&](index_t item) {
            Work work = Work::locate(arguments.params, item);
            if (work.blocks.size() <= 0) work.blocks = {0, 1};
            if (work.has_rows()) visit(work);
            warp_sync_lds(); // Shows the compiler that the lanes go round together.
        });
    }

    CK_TILE_DEVICE static tile_place query_place(const Work& work) {
        return {work.slice.queries.first_row + work.row0, 0, work.slice.head,
                work.slice.queries.batch};
    }

    /// The rows of a block of V that hold values of this sequence, or zeros.
    CK_TILE_DEVICE static index_t sound_rows(const Arguments& arguments, const Work& work,
                                             index_t block) {
        return arguments.params.keys.vary() ? work.slice.keys.length - block * Config.tile_k
                                            : Config.tile_k;
    }

    CK_TILE_DEVICE static void produce(const Arguments& arguments, Rings& rings, index_t role) {
        for_each_work(arguments, [&](const Work& work) {
            if (role == 0) {
                QueryLoader queries(arguments.q, query_place(work));
                if (elect_lane()) rings.queries.produce(queries);
                return;
            }
            const FmhaSequence& keys = work.slice.keys;
            CK_TILE_NO_UNROLL
            for (index_t block = work.blocks.first; block < work.blocks.end;
                 block = work.next_block(block)) {
                const tile_place place{keys.first_row + block * Config.tile_k, 0, work.slice.head_k,
                                       keys.batch};
                if (KeyLoader k(arguments.k, place); role == 1 && elect_lane())
                    rings.keys.produce(k);
                if (ValueLoader v(arguments.v, place); role == 2 && elect_lane())
                    rings.values.produce(v);
                warp_sync_lds();
            }
        });
    }

    CK_TILE_DEVICE static auto acquire_sound_values(Rings& rings, index_t rows, index_t group) {
        const auto v = rings.values.acquire()[number<0>{}];
        if (rows < Config.tile_k) clear_rows_from(v, rows, {8 + group, 128});
        return v;
    }

    CK_TILE_DEVICE static void turn(const Arguments& arguments, Rings& rings) {
        for_each_work(arguments, [&](const Work& work) {
            CK_TILE_NO_UNROLL
            for (index_t block = work.blocks.first; block < work.blocks.end;
                 block = work.next_block(block)) {
                const auto v =
                    acquire_sound_values(rings, sound_rows(arguments, work, block), groups);
                turn_values(rings.turned.claim()[number<0>{}], v);
                rings.turned.publish();
                rings.values.release();
            }
        });
    }

    CK_TILE_DEVICE static void consume(const Arguments& arguments, Rings& rings, index_t group,
                                       char* output_lds) {
        const ScoreGemm qk;
        const ValueGemm pv;
        const group_barrier own_turn{1 + group, 256}, next_turn{1 + (group + 1) % groups, 256};
        if (group == groups - 1) next_turn.arrive();

        // The very first product is of whatever the LDS holds, and is thrown away.
        OutputTile o;
        clear_tile(o);
        typename ValueGemm::packed_a p{};
        auto v = decltype(acquire_values(rings, 0, 0)){
            {reinterpret_cast<Element*>(output_lds - output_at), 0}, {}};
        Unfinished unfinished{};
        bool has_begun = false, starts_output = true;

        for_each_work(arguments, [&](const Work& work) {
            Steps steps(arguments.params, work, work.row0);
            const auto q = acquire_queries(rings);
            index_t block = work.blocks.first;
            CK_TILE_NO_UNROLL
            do {
                const index_t key0 = block * Config.tile_k, next = work.next_block(block);
                const auto [k] = rings.keys.acquire();
                typename ScoreGemm::c_tile s;
                own_turn.arrive_and_wait();
                const auto scores = qk.multiply(s, q, k);
                const auto outputs = pv.mma(o, p, v, !starts_output);
                next_turn.arrive();

                scores.template wait<1>();
                rings.keys.release();
                if (Config.q_in_lds && next >= work.blocks.end) rings.queries.release();
                steps.score(s, key0);
                auto correction = steps.softmax.update(s);
                // This wait is a loop, which keeps the compiler from putting the next one first.
                pin_registers(s.slots.data);
                v = acquire_values(rings, sound_rows(arguments, work, block), group);

                outputs.wait();
                if (has_begun) turns_values ? rings.turned.release() : rings.values.release();
                p = ValueGemm::pack_a(steps.probabilities(
                    s, key0, [](const auto& tile) { return in_operand_order(tile); }));
                starts_output = block == work.blocks.first;
                if (starts_output) correction = {true, unfinished.factors};
                Softmax::correct(o, correction);
                if (starts_output && has_begun) store(arguments, unfinished, o, output_lds);
                has_begun = true;
                block = next;
            } while (block < work.blocks.end);
            unfinished = {steps.finish_rows(), query_place(work), work.slice.rows() - work.row0};
        });
        if (!has_begun) return;
        pv.mma(o, p, v, !starts_output).wait();
        Softmax::correct(o, {true, unfinished.factors});
        store(arguments, unfinished, o, output_lds);
        Epilogue::drain();
    }

    CK_TILE_DEVICE static auto acquire_queries(Rings& rings) {
        const auto view = rings.queries.acquire()[number<0>{}];
        if constexpr (Config.q_in_lds) {
            return view;
        } else {
            const auto q = ScoreGemm::pack_a(ScoreGemm::load_a(view));
            rings.queries.release();
            return q;
        }
    }

    /// V as the second product takes it.
    CK_TILE_DEVICE static auto acquire_values(Rings& rings, index_t rows, index_t group) {
        if constexpr (turns_values)
            return rings.turned.acquire()[number<0>{}];
        else
            return transposed(acquire_sound_values(rings, rows, group));
    }

    template <register_tile Probabilities>
    CK_TILE_DEVICE static auto in_operand_order(const Probabilities& p) {
        if constexpr (turns_values)
            return convert_layout<typename ValueGemm::a_distribution>(with_keys_renumbered<1>(p));
        else
            return p;
    }

    CK_TILE_DEVICE static void store(const Arguments& arguments, const Unfinished& rows,
                                     const OutputTile& o, char* lds) {

        const auto& params = arguments.params;
        const tile_place& at = rows.place;
        // The copy engine would run on into the next sequence.
        if ((rows.rows >= Config.tile_q || !params.queries.vary()) &&
            params.results.type == (turns_values ? fmha_output::bf16 : fmha_output::input_type))
            return Epilogue{}(arguments.o, at, o, lds);
        Epilogue::drain();
        warp_sync_lds();
        const FmhaOutput& tensor = params.results.o;
        const auto write = [&](index_t row, index_t column, const auto& run) {
            if (row >= rows.rows || column >= params.shape.head_dim_v) return;
            const long_index_t offset =
                tensor.strides.offset(at.outer, at.inner, at.row + row) + column;
            visit_fmha_output<Element>(params.results.type, [&]<class T>(T) {
                struct alignas(min<index_t>(8 * sizeof(T), 16)) {
                    T values[8];
                } rounded;
                convert_elements(rounded.values, run);
                *reinterpret_cast<decltype(rounded)*>(static_cast<T*>(tensor.data) + offset) =
                    rounded;
            });
        };
        GeneralEpilogue{}(o, write, lds);
    }
};

} // namespace ck_tile::detail::fmha
