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

    /// Where the rows of an item lie in O, or with a negative `queries.batch` among the partial
    /// rows.
    struct Rows {
        FmhaSequence queries;
        index_t head, row0;
    };

    const typename Stages::Arguments& arguments;
    char* lds;

    CK_TILE_DEVICE Rows rows_of(const typename Stages::Work& work) const {
        Rows rows{work.slice.queries, work.slice.head, work.row0};
        if (work.is_split()) {
            rows.queries.batch = -1;
            rows.queries.first_row += static_cast<index_t>(work.partial_origin(arguments.params));
        }
        return rows;
    }

    CK_TILE_DEVICE void store(const Rows& rows, const Tile& o) const {
        const auto& params = arguments.params;
        const FmhaFwdResults& results = params.results;
        const FmhaSequence& queries = rows.queries;
        const FmhaSlice<Stages::Work::packs_heads> slice{
            .head = rows.head, .packed_heads = params.order.packed_heads, .queries = queries};
        const index_t columns = params.shape.head_dim_v;
        const bool is_split = queries.batch < 0;
        if (!is_split && (sizeof(Element) == 2 || results.type == fmha_output::bf16)) {
            // With fewer rows, the copy engine would run on into the next sequence.
            const bool is_whole = queries.length - rows.row0 >= Tile::distribution::lengths::at(0);
            if (slice.heads() == 1 && (is_whole || !params.queries.vary()))
                return Epilogue{}(arguments.o,
                                  {queries.first_row + rows.row0, 0, rows.head, queries.batch}, o,
                                  lds);
            if constexpr (Stages::Work::packs_heads)
                return Epilogue::store_to_view(
                    slice.template query_matrix<Stored, 8>(results.o, columns), rows.row0, o, lds);
        }

        Epilogue::release_lds();
        const auto write = [&](index_t row_in_tile, index_t column, const auto& run) {
            const index_t row = rows.row0 + row_in_tile;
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
            if (Stages::Work::packs_heads || is_split)
                return store_as(float{}, params.partials.o,
                                long_index_t{head * queries.length + query} * columns);
            visit_fmha_output<Element>(results.type, [&](auto type) {
                store_as(type, results.o.data,
                         results.o.strides.offset(queries.batch, head, query));
            });
        };
        GeneralEpilogue{}(o, write, lds);
    }
};

} // namespace ck_tile
