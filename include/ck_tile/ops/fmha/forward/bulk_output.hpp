// How the consumers of a persistent forward kernel store O.
#pragma once

#include "ck_tile/ops/epilogue/bulk_epilogue.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"

namespace ck_tile {

template <target Target, class Stages>
struct FmhaFwdBulkOutput {
    using Element = typename Stages::Element;
    using Tile = typename Stages::ValueGemm::c_tile;
    /// The type of O that the copy engine stores.
    using Stored = std::conditional_t<sizeof(Element) == 1, bf16_t, Element>;
    using Epilogue = BulkEpilogue<Stored, Tile>;
    using GeneralEpilogue = CShuffleEpilogue<Target, Tile, Epilogue::kLdsBytes>;
    static_assert(GeneralEpilogue::kLdsBytes == Epilogue::kLdsBytes,
                  "ck_tile: both use each warp's piece of LDS");

    using Work = typename Stages::Work;
    using Steps = typename Stages::Steps;
    using Softmax = decltype(Steps::softmax);

    const typename Stages::Arguments& arguments;
    char* lds;

    /// Stores each row's LSE, and returns what its output must be multiplied by. The usual item, of
    /// all its keys and without sinks, takes a quarter of the instructions.
    CK_TILE_DEVICE auto finish_rows(const Work& work, Softmax& softmax) const {
        const auto& params = arguments.params;
        if (Stages::scales_output || work.is_split() || params.scores.sinks != nullptr) {
            Steps steps(params, work, work.row0);
            steps.softmax = softmax;
            return steps.finish_rows();
        }
        typename Softmax::template Rows<> factors;
        set_tile(factors, 1.0F);
        const auto totals = softmax.finish(factors);

        // Of the four lanes that share two rows, the first two store one each.
        static_assert(totals.slot_count == 2);
        const index_t own = get_lane_id() % 4;
        const index_t row = work.row0 + Tile::distribution::calculate_index()[0] + 8 * own;
        const FmhaRowValues<float>& lse = params.results.lse;
        const SoftmaxDenominator total = own == 0 ? totals.slots[0] : totals.slots[1];
        if (own < 2 && row < work.slice.rows() && lse.data != nullptr)
            *work.slice.row_value(lse, row) = total.lse();
        return factors;
    }

    CK_TILE_DEVICE void store(const Work& work, const Tile& o) const {
        const auto& params = arguments.params;
        const FmhaFwdResults& results = params.results;
        const auto& slice = work.slice;
        const FmhaSequence& queries = slice.queries;
        const index_t columns = params.shape.head_dim_v;
        const bool is_split = work.is_split();
        if (!is_split && (sizeof(Element) == 2 || results.type == fmha_output::bf16)) {
            // With fewer rows, the copy engine would run on into the next sequence.
            const bool is_whole = queries.length - work.row0 >= Tile::distribution::lengths::at(0);
            if (slice.heads() == 1 && (is_whole || !params.queries.vary()))
                return Epilogue{}(arguments.o,
                                  {queries.first_row + work.row0, 0, slice.head, queries.batch}, o,
                                  lds);
            if constexpr (Work::packs_heads)
                return Epilogue::store_to_view(
                    slice.template query_matrix<Stored, 8>(results.o, columns), work.row0, o, lds);
        }

        Epilogue::release_lds();
        const auto first_partial = static_cast<index_t>(work.partial_origin(params));
        const auto write = [&](index_t row_in_tile, index_t column, const auto& run) {
            const index_t row = work.row0 + row_in_tile;
            if (row >= slice.rows() || column >= columns) return;
            const index_t head = slice.head_of(row),
                          query = queries.first_row + slice.query_of(row);
            const auto store_as = [&]<class T>(T, void* data, long_index_t offset) {
                struct alignas(min<index_t>(8 * sizeof(T), 16)) {
                    T values[8];
                } rounded;
                convert_elements(rounded.values, run);
                *reinterpret_cast<decltype(rounded)*>(static_cast<T*>(data) + offset + column) =
                    rounded;
            };
            if (Work::packs_heads || is_split)
                return store_as(float{}, params.partials.o,
                                long_index_t{first_partial + head * queries.length + query} *
                                    columns);
            visit_fmha_output<Element>(results.type, [&](auto type) {
                store_as(type, results.o.data,
                         results.o.strides.offset(queries.batch, head, query));
            });
        };
        GeneralEpilogue{}(o, write, lds);
    }
};

} // namespace ck_tile
