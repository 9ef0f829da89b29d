// How the copy engine feeds the warpgroups of a persistent forward kernel, and takes their results.
#pragma once

#include "ck_tile/ops/epilogue/bulk_epilogue.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/bulk_values.hpp"
#include "ck_tile/ops/fmha/forward/config.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"
#include "ck_tile/ops/fmha/forward/tour.hpp"

namespace ck_tile::detail::fmha {

/// Every thread of the block makes one. The warpgroup after the `Config.warps` consumers calls
/// `serve`, to drive the copy engine and to turn 8-bit V.
template <target Target, class Problem, FmhaFwdConfig Config>
class FwdBulkFeed {
    using Element = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    static constexpr index_t head_dim = padded_head_dim<Element>(Problem::head_dim);
    static constexpr index_t head_dim_v = padded_head_dim<Element>(Problem::head_dim_v);
    static constexpr bool turns_values = sizeof(Element) == 1;

    template <index_t Rows, index_t Columns>
    using Loader =
        bulk_loader<Target, Element, loader_config{Rows, Columns, 0, 1, load_method::bulk}>;

public:
    using Work = FmhaFwdWork<Variant, Config.tile_q, Config.tile_k>;
    using ScoreGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, Config.tile_k, head_dim, Config.warps}>;
    using ValueGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, head_dim_v, Config.tile_k, Config.warps}>;
    using OutputTile = typename ValueGemm::c_tile;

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

    /// Where the rows of an item lie in Q and O.
    struct Rows {
        tile_place place;
        index_t count; ///< From `place` to the end of the sequence.
    };

private:
    using QueryRing = bulk_ring<1, QueryLoader>;
    using TurnedValues = written_tile<Loader<head_dim_v, Config.tile_k>>;
    /// Turned V shares K's stage, so that a block costs its consumers one wait and one release.
    using KeyRing =
        std::conditional_t<turns_values, bulk_ring<Config.stages, KeyLoader, TurnedValues>,
                           bulk_ring<Config.stages, KeyLoader>>;
    using ValueRing = bulk_ring<Config.stages, ValueLoader>;
    using GeneralEpilogue = CShuffleEpilogue<Target, OutputTile, Epilogue::kLdsBytes>;
    static_assert(GeneralEpilogue::kLdsBytes == Epilogue::kLdsBytes,
                  "ck_tile: both use each warp's piece of LDS");
    static constexpr index_t keys_at = QueryRing::lds_bytes,
                             values_at = keys_at + KeyRing::lds_bytes;
    static constexpr index_t output_at = values_at + ValueRing::lds_bytes;

public:
    static constexpr index_t lds_bytes = output_at + Epilogue::kLdsBytes;

    CK_TILE_DEVICE FwdBulkFeed(const Arguments& arguments, char* lds)
        : arguments_(arguments), lds_(lds), queries_(lds), keys_(lds + keys_at),
          values_(lds + values_at) {
        queries_.initialize(Config.warps);
        keys_.initialize(Config.warps, turns_values ? 1 + 4 : 1);
        values_.initialize(turns_values ? 4 : Config.warps);
        block_barrier();
    }

    CK_TILE_DEVICE const FmhaFwdParams<Variant>& params() const { return arguments_.params; }

    /// An item that sees no key takes one block all the same, which its mask then hides.
    template <class Visit>
    CK_TILE_DEVICE void for_each_work(Visit visit) const {
        arguments_.tour.for_each(params().order, get_block_id(), [&](index_t item) {
            Work work = Work::locate(params(), item);
            if (work.blocks.size() <= 0) work.blocks = {0, 1};
            if (work.has_rows()) visit(work);
            warp_sync_lds(); // Shows the compiler that the lanes go round together.
        });
    }

    CK_TILE_DEVICE static Rows rows_of(const Work& work) {
        const FmhaSequence& queries = work.slice.queries;
        return {{queries.first_row + work.row0, 0, work.slice.head, queries.batch},
                work.slice.rows() - work.row0};
    }

    /// `role` is the warp's number within its warpgroup.
    CK_TILE_DEVICE void serve(index_t role) {
        if constexpr (turns_values) {
            serve_and_turn(role);
        } else if (role == 0) {
            for_each_work([&](const Work& work) {
                request_queries(work);
                for_each_place(work,
                               [&](const tile_place& place, index_t) { request_keys(place); });
            });
        } else if (role == 1) {
            for_each_work([&](const Work& work) {
                for_each_place(work,
                               [&](const tile_place& place, index_t) { request_values(place); });
            });
        }
    }

    /// Q as the first product takes it.
    CK_TILE_DEVICE auto acquire_queries() {
        const auto view = queries_.acquire()[number<0>{}];
        if constexpr (Config.q_in_lds) {
            return view;
        } else {
            const auto q = ScoreGemm::pack_a(ScoreGemm::load_a(view));
            queries_.release();
            return q;
        }
    }

    /// After the first product of `block`, which may have been the last to read Q.
    CK_TILE_DEVICE void release_queries(const Work& work, index_t block) {
        if (Config.q_in_lds && work.next_block(block) >= work.blocks.end) queries_.release();
    }

    /// Its stages hold K and, if it is 8-bit, V as the second product takes it.
    CK_TILE_DEVICE KeyRing& keys() { return keys_; }

    /// 16-bit V as the second product takes it. `IsWhole` promises that all its keys are seen.
    template <bool IsWhole>
    CK_TILE_DEVICE auto acquire_values(const Work& work, index_t block) {
        if constexpr (IsWhole)
            return transposed(values_.acquire()[number<0>{}]);
        else
            return transposed(acquire_seen_values(seen_in(work, block)));
    }
    CK_TILE_DEVICE void release_values() { values_.release(); }
    /// A tile like those of `acquire_values`, holding anything.
    CK_TILE_DEVICE auto any_values() const { return transposed(ValueLoader::view(lds_)); }

    CK_TILE_DEVICE void store(const Rows& rows, const OutputTile& o) const {
        const FmhaFwdResults& results = params().results;
        const tile_place& at = rows.place;
        // The copy engine would run on into the next sequence.
        if ((rows.count >= Config.tile_q || !params().queries.vary()) &&
            results.type == (turns_values ? fmha_output::bf16 : fmha_output::input_type))
            return Epilogue{}(arguments_.o, at, o, lds_ + output_at);

        Epilogue::drain();
        warp_sync_lds();
        const auto write = [&](index_t row, index_t column, const auto& run) {
            if (row >= rows.count || column >= params().shape.head_dim_v) return;
            const long_index_t offset =
                results.o.strides.offset(at.outer, at.inner, at.row + row) + column;
            visit_fmha_output<Element>(results.type, [&]<class T>(T) {
                struct alignas(min<index_t>(8 * sizeof(T), 16)) {
                    T values[8];
                } rounded;
                convert_elements(rounded.values, run);
                *reinterpret_cast<decltype(rounded)*>(static_cast<T*>(results.o.data) + offset) =
                    rounded;
            });
        };
        GeneralEpilogue{}(o, write, lds_ + output_at);
    }

private:
    CK_TILE_DEVICE void request_queries(const Work& work) {
        QueryLoader q(arguments_.q, rows_of(work).place);
        queries_.produce_by_warp(q);
    }
    CK_TILE_DEVICE void request_keys(const tile_place& place) {
        KeyLoader k(arguments_.k, place);
        if constexpr (turns_values) {
            TurnedValues room;
            keys_.produce_by_warp(k, room);
        } else {
            keys_.produce_by_warp(k);
        }
    }
    CK_TILE_DEVICE void request_values(const tile_place& place) {
        ValueLoader v(arguments_.v, place);
        values_.produce_by_warp(v);
    }

    /// Each warp shares its scheduler with one warp of every consumer group, and a group is as slow
    /// as its slowest. So all four turn V, a block behind the copies that they start.
    CK_TILE_DEVICE void serve_and_turn(index_t role) {
        KeyRing behind = keys_;
        FmhaBlocks seen{0, -1}; // In the block that is not yet turned.
        const auto turn = [&] {
            if (seen.end < 0) return;
            const auto v = acquire_seen_values(seen);
            turn_values(behind.claim()[number<1>{}], v);
            behind.publish();
            values_.release();
        };
        for_each_work([&](const Work& work) {
            for_each_place(work, [&](const tile_place& place, index_t block) {
                if (role == 0) request_values(place);
                turn();
                seen = seen_in(work, block);
                // These wait for consumers, which may be waiting for that V.
                if (role == 1) request_keys(place);
                if (role == 2 && block == work.blocks.first) request_queries(work);
            });
        });
        turn();
    }

    /// The keys that need no clearing, counted from a block's first. Past the end of the tensor,
    /// the copy engine gives zeros.
    CK_TILE_DEVICE FmhaBlocks seen_in(const Work& work, index_t block) const {
        const FmhaBlocks seen = work.mask.seen_keys();
        const index_t key0 = block * Config.tile_k;
        const bool ends_tensor = !params().keys.vary() && seen.end == params().shape.seqlen_k;
        return {seen.first - key0, ends_tensor ? Config.tile_k : max(seen.end - key0, 0)};
    }

    /// Calls `visit(place, block)` with where each of an item's blocks lies in K and V.
    template <class Visit>
    CK_TILE_DEVICE static void for_each_place(const Work& work, Visit visit) {
        const FmhaSequence& keys = work.slice.keys;
        CK_TILE_NO_UNROLL
        for (index_t block = work.blocks.first; block < work.blocks.end;
             block = work.next_block(block)) {
            visit({keys.first_row + block * Config.tile_k, 0, work.slice.head_k, keys.batch},
                  block);
            warp_sync_lds();
        }
    }

    /// Each warpgroup that reads V first clears the keys that are not `seen`.
    CK_TILE_DEVICE auto acquire_seen_values(FmhaBlocks seen) {
        const auto v = values_.acquire()[number<0>{}];
        if (covers(seen, 0, Config.tile_k)) return v;
        clear_rows_outside<128>(v, 0, seen);
        publish_lds_writes();
        group_barrier{8 + get_uniform_warp_id() / 4, 128}.arrive_and_wait();
        return v;
    }

    const Arguments& arguments_;
    char* lds_;
    QueryRing queries_;
    KeyRing keys_;
    ValueRing values_;
};

} // namespace ck_tile::detail::fmha
