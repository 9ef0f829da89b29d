// How a finished tile of a GEMM reaches memory. The host finds out which ways a call allows.
#pragma once

#include "ck_tile/ops/epilogue/bulk_epilogue.hpp"
#include "ck_tile/ops/epilogue/epilogue.hpp"
#include "ck_tile/ops/epilogue/vector_terms.hpp"
#include "ck_tile/ops/epilogue/writer.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile::detail {

/// `Epilogue` hands a `Tile` to a writer. A copy engine stores a simple C while the next tile is
/// begun.
template <class Problem, GemmConfig Config, class Tile, class Epilogue, bool HasCopyEngine>
struct GemmTileStore {
    using Output = typename Problem::Output;
    using Sum = typename Tile::DataType;
    using Bulk = BulkEpilogue<Output, Tile>;
    /// A kernel for an integer C also writes an fp32 one, which alone has an epilogue.
    using Rounded = std::conditional_t<std::is_integral_v<Output>, float, Output>;

    std::conditional_t<HasCopyEngine, bulk_source, bool> bulk_c;
    /// Stream-K's sums, as [partial][row][column] of a cluster's tile.
    Sum* partials;
    /// After `terms`, C is the bare sums as `Output`, in whole 16-byte vectors, and a tile spans
    /// under 2 GiB.
    bool is_simple;
    /// The same as `Sum`s and with no `terms`, as splits of K leave theirs. Only a flag that begins
    /// a word is read by a scalar load on every AMD target.
    alignas(4) bool keeps_sums;
    /// C would be the bare sums but for an activation, if there is one.
    alignas(4) bool only_activates;
    index_t bare_alignment; ///< Of C's rows in bytes, if it is the bare sums. Otherwise 0.
    EpilogueWriter<Output, typename Problem::Functor> writer;
    VectorTerms<Rounded> terms; ///< These come before the writer's.
    /// For a flexible tile: C is column major, but otherwise simple or as `keeps_sums` says.
    bool is_transposed;
    index_t partial_rows, partial_columns; ///< Of a flexible cluster's tile.

    /// Whether the copy engine stores C, where the target has one.
    CK_TILE_HOST_DEVICE bool uses_bulk_c() const {
        return is_simple || (is_transposed && !keeps_sums);
    }

    /// The first store would otherwise wait for its description to come from memory.
    CK_TILE_DEVICE void prefetch_map() const {
        if (uses_bulk_c()) prefetch(bulk_c.map);
    }

    /// Takes the cheapest way that can store the tile.
    CK_TILE_DEVICE void operator()(Tile c, const GemmWork& work, char* lds) const {
        // The sums that are kept take no terms. Beside the copy engine nvcc spills them unless they
        // leave first, whereas clang would then hold them beside the changed tile.
        const bool is_kept = work.partial >= 0 || keeps_sums;
        if (HasCopyEngine && is_kept) return store_sums(c, work);
        if (terms.exist && work.partial < 0) terms.apply(c, work.slice, {work.row, work.column});
        if (!HasCopyEngine && is_kept) [[unlikely]]
            return store_sums(c, work);

        if constexpr (Config.is_flexible) {
            if (is_simple)
                return Bulk::store_columns(bulk_c, {work.row, work.column, work.slice},
                                           rest_of_c(work), c, lds);
            if constexpr (sizeof(Output) == 2)
                if (is_transposed)
                    return Bulk::store_transposed(bulk_c, {work.column, work.row, work.slice},
                                                  rest_of_transposed_c(work), c, lds);
            if (bare_alignment > 0) return Bulk{}(rest_of_c(work), bare_alignment, c, lds);
        } else if constexpr (HasCopyEngine) {
            // The copy engine stops only at the end of all the rows.
            const bool is_cut = groups_rows && work.row + Config.tile.m > work.row_end;
            if (is_simple && !is_cut)
                return Bulk{}(bulk_c, {work.row, work.column, work.slice}, c, lds);
            if (bare_alignment > 0) return Bulk{}(rest_of_c(work), bare_alignment, c, lds);
        } else if constexpr (Config.store == gemm_store::direct && !has_functor) {
            if (is_simple)
                return store_tile(make_tile_window(bare_c<Output>(work), c.get_lengths(),
                                                   {work.row, work.column}),
                                  cast_tile<Output>(c));
        }
        if constexpr (!HasCopyEngine && !has_functor)
            if (only_activates)
                return Epilogue{}(
                    c, ActivatingWriter<Rounded>{rest_of_c<Rounded>(work), writer.activation}, lds);
        Epilogue{}(
            c,
            [&](index_t row, index_t column, const auto& run) {
                if (groups_rows && work.row + row >= work.row_end) return;
                if (Config.is_flexible && work.column + column >= work.column_end) return;
                writer(work.slice, work.row + row, work.column + column, run);
            },
            lds);
    }

private:
    static constexpr bool groups_rows = Problem::grouping == gemm_grouping::m;
    static constexpr bool has_functor = !std::is_same_v<typename Problem::Functor, PassThrough>;

    /// A bare C from the tile's corner on.
    template <class T = Output>
    CK_TILE_DEVICE matrix_batch<T> rest_of_c(const GemmWork& work) const {
        const EpilogueTensor& c = writer.c;
        return {const_cast<T*>(static_cast<const T*>(c.data)) + work.slice * c.batch_stride +
                    work.row * c.row_stride + work.column,
                min(writer.m, work.row_end) - work.row, end_column(work) - work.column,
                c.row_stride};
    }
    template <class T = Output>
    CK_TILE_DEVICE matrix_batch<T> rest_of_transposed_c(const GemmWork& work) const {
        const EpilogueTensor& c = writer.c;
        return {const_cast<T*>(static_cast<const T*>(c.data)) + work.slice * c.batch_stride +
                    work.column * c.column_stride + work.row,
                work.column_end - work.column, writer.m - work.row, c.column_stride};
    }

    /// Rows of partial sums are padded to whole vectors, and these are written.
    CK_TILE_DEVICE index_t end_column(const GemmWork& work) const {
        if constexpr (Config.is_flexible)
            return min(integer_least_multiple(work.column_end, +GemmTiling::column_unit), writer.n);
        return writer.n;
    }

    /// The tile's matrix of a bare C of `T`.
    template <class T>
    CK_TILE_DEVICE auto bare_c(const GemmWork& work) const {
        T* const data = const_cast<T*>(static_cast<const T*>(writer.c.data));
        return make_matrix_view<16 / sizeof(T)>(data + work.slice * writer.c.batch_stride,
                                                groups_rows ? work.row_end : writer.m,
                                                end_column(work), writer.c.row_stride);
    }

    CK_TILE_DEVICE void store_sums(const Tile& c, const GemmWork& work) const {
        if constexpr (Config.is_flexible)
            if (is_transposed && work.partial < 0) {
                const matrix_batch<Sum> rest = rest_of_transposed_c<Sum>(work);
                const auto view =
                    make_matrix_view<4>(rest.data, rest.rows, rest.columns, rest.row_stride);
                return store_tile(make_tile_window(transposed(view), c.get_lengths(), {0, 0}), c);
            }
        auto matrix = bare_c<Sum>(work);
        multi_index<2> corner{work.row, work.column};
        if (Config.is_flexible && work.partial >= 0) {
            corner = {work.row % partial_rows, work.column % partial_columns};
            const index_t columns = integer_least_multiple(work.column_end - work.column, 4);
            matrix = make_matrix_view<4>(partials + long_index_t{work.partial} * partial_rows *
                                                        partial_columns,
                                         partial_rows, corner[1] + columns, partial_columns);
        } else if (work.partial >= 0) {
            constexpr index_t rows = Config.tile.m, columns = Config.tile.n;
            const long_index_t part =
                work.partial * Config.cluster + work.row / rows % Config.cluster;
            matrix = make_matrix_view<4>(partials + part * rows * columns, rows, columns, columns);
            corner = {};
        }
        store_tile(make_tile_window(matrix, c.get_lengths(), corner), c);
    }
};

} // namespace ck_tile::detail
