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

    /// Where the rows of an item lie in O, or with a negative `outer` among the partial rows.
    struct Rows {
        tile_place place;
        index_t count; ///< From `place` to the end of the sequence.
    };

    const typename Stages::Arguments& arguments;
    char* lds;

    CK_TILE_DEVICE Rows rows_of(const typename Stages::Work& work) const {
        const FmhaSequence& queries = work.slice.queries;
        Rows rows{{queries.first_row + work.row0, 0, work.slice.head, queries.batch},
                  work.slice.rows() - work.row0};
        if (work.is_split()) {
            const auto origin = static_cast<index_t>(work.partial_origin(arguments.params));
            rows.place = {origin + work.slice.head * queries.length + rows.place.row, 0, 0, -1};
        }
        return rows;
    }

    CK_TILE_DEVICE void store(const Rows& rows, const Tile& o) const {
        const auto& params = arguments.params;
        const FmhaFwdResults& results = params.results;
        const tile_place& at = rows.place;
        const bool is_split = at.outer < 0;
        // With fewer rows, the copy engine would run on into the next sequence.
        if ((rows.count >= Tile::distribution::lengths::at(0) || !params.queries.vary()) &&
            !is_split &&
            results.type == (sizeof(Element) == 1 ? fmha_output::bf16 : fmha_output::input_type))
            return Epilogue{}(arguments.o, at, o, lds);

        Epilogue::release_lds();
        const auto write = [&](index_t row, index_t column, const auto& run) {
            if (row >= rows.count || column >= params.shape.head_dim_v) return;
            void* const data = is_split ? params.partials.o : results.o.data;
            const long_index_t offset =
                column + (is_split ? long_index_t{at.row + row} * params.shape.head_dim_v
                                   : results.o.strides.offset(at.outer, at.inner, at.row + row));
            visit_fmha_output<Element>(
                is_split ? fmha_output::fp32 : results.type, [&]<class T>(T) {
                    struct alignas(min<index_t>(8 * sizeof(T), 16)) {
                        T values[8];
                    } rounded;
                    convert_elements(rounded.values, run);
                    *reinterpret_cast<decltype(rounded)*>(static_cast<T*>(data) + offset) = rounded;
                });
        };
        GeneralEpilogue{}(o, write, lds);
    }
};

} // namespace ck_tile
