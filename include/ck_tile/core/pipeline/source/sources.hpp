// A source says where the rows of a matrix are in global memory. For the loaders, each has:
//   rows, columns                the matrix that it stands for
//   origin(place)                the address from which a tile's offsets count
//   byte_offset(place, index)    that of an element of the tile, or `outside` if it is missing
//   stride(dimension)            the elements by which the origin moves for each row or column
// Pages have no single origin, so the loaders look theirs up in the table.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/container/array.hpp"

namespace ck_tile {

/// Where a walk starts. The same in all lanes of a warp.
struct tile_place {
    index_t row = 0, column = 0;
    index_t inner = 0, outer = 0;
    /// Ends before the matrix's own. A loader reads zeros from there on, except that the copy
    /// engine delivers the whole of a tile that has begun.
    index_t row_end = 0x7fffffff, column_end = 0x7fffffff;
    /// For pages, a row no later than the first tile. Each granule wholly before it reads as zeros.
    index_t row_begin = 0;
};

/// Dense row-major matrices, indexed [outer][inner][row][column]. Strides count elements.
template <class T>
struct matrix_batch {
    using element = std::remove_const_t<T>;

    T* data;
    index_t rows, columns;
    long_index_t row_stride;
    index_t inner_count = 1;
    long_index_t inner_stride = 0;
    index_t outer_count = 1;
    long_index_t outer_stride = 0;

    CK_TILE_DEVICE T* origin(const tile_place& place) const {
        return data + place.outer * outer_stride + place.inner * inner_stride +
               place.row * row_stride + place.column;
    }
    CK_TILE_DEVICE std::uint32_t byte_offset(const tile_place& /*place*/,
                                             const multi_index<2>& at) const {
        constexpr index_t bytes = sizeof(T);
        return at[0] * (static_cast<std::uint32_t>(row_stride) * bytes) + at[1] * bytes;
    }
    CK_TILE_DEVICE long_index_t stride(index_t dimension) const {
        return dimension == 0 ? row_stride : 1;
    }
};

/// Row i is row `indices[i]` of `matrix`, or zeros if there is no such row. A walk goes across the
/// columns and reads each index once, so its steps cost what a dense one's do. `matrix` must span
/// less than 2 GiB.
template <class T>
struct gathered_rows {
    using element = std::remove_const_t<T>;

    matrix_batch<T> matrix;
    const std::int32_t* indices;
    index_t rows;
    index_t columns = matrix.columns; ///< At most the matrix's.

    CK_TILE_DEVICE T* origin(tile_place place) const {
        place.row = 0;
        return matrix.origin(place);
    }
    CK_TILE_DEVICE std::uint32_t byte_offset(const tile_place& place,
                                             const multi_index<2>& at) const {
        const index_t row = indices[place.row + at[0]];
        return row >= 0 && row < matrix.rows ? matrix.byte_offset(place, {row, at[1]})
                                             : detail::global_buffer::outside;
    }
    CK_TILE_DEVICE static long_index_t stride(index_t /*dimension*/) { return 1; }
};

/// The rows of a page, and the row at which a walk over pages starts, are multiples of this.
inline constexpr index_t page_granule = 16;

/// Rows kept in pages, which are the inner matrices of `pool`. `table` lists the pages in order; a
/// page that the pool lacks reads as zeros. A place's `inner` chooses among tables that are
/// `table_stride` apart. Without a table the pool is a dense batch, so that one kernel can serve
/// both. A walk goes down the rows. A page has a multiple of `Granule` rows.
template <class T, class Pool = matrix_batch<T>, index_t Granule = page_granule>
struct paged_rows {
    using element = std::remove_const_t<T>;
    static constexpr index_t granule = Granule;
    static_assert(Granule == page_granule || Granule == 1,
                  "ck_tile: pages come in multiples of 16 rows, or of one");

    Pool pool;
    const std::int32_t* table;
    index_t rows;
    long_index_t table_stride = 0;
    index_t columns = pool.columns; ///< At most the pool's.
    long_index_t column_stride = 1; ///< Only a loader that goes `by_element` takes another.

    CK_TILE_DEVICE const std::int32_t* table_of(const tile_place& place) const {
        return table + place.inner * table_stride;
    }
    /// The start of a row, or null if its page is missing. `row` is the same in all lanes.
    CK_TILE_DEVICE T* row_address(const tile_place& place, index_t row) const {
        if (table == nullptr) return pool.origin({row, 0, place.inner, place.outer});
        const auto entry = static_cast<index_t>(static_cast<std::uint32_t>(row) / pool.rows);
        const index_t page = load_constant(table_of(place) + entry);
        if (page < 0 || page >= pool.inner_count) return nullptr;
        return pool.origin({row - entry * pool.rows, 0, page, place.outer});
    }
    /// Each `page_granule` rows have an origin of their own.
    CK_TILE_DEVICE std::uint32_t byte_offset(const tile_place& place,
                                             const multi_index<2>& at) const {
        return pool.byte_offset(place, {at[0] & (page_granule - 1), at[1]});
    }
};

/// Pages of any size. With pages of one row, the table is a list of rows. Each row then needs an
/// address of its own, which costs a few vector instructions and rules out the copy engine.
template <class T>
using scattered_rows = paged_rows<T, matrix_batch<T>, 1>;

/// A matrix in the order [panel of 16 rows][16-byte run of columns][row][element], in which the
/// lanes of a matrix instruction read consecutive runs. Panels and runs are padded with zeros. A
/// walk goes across the columns, from the start of a panel and of a run.
template <class T>
struct preshuffled_rows {
    using element = std::remove_const_t<T>;
    static constexpr index_t panel = 16, run = 16 / sizeof(T);

    T* data;
    index_t rows, columns;
    long_index_t panel_stride, inner_stride = 0;

    CK_TILE_DEVICE T* origin(const tile_place& place) const {
        return data + place.inner * inner_stride + place.row / panel * panel_stride +
               place.column * stride(1);
    }
    CK_TILE_DEVICE std::uint32_t byte_offset(const tile_place& /*place*/,
                                             const multi_index<2>& at) const {
        const std::uint32_t row = at[0], column = at[1];
        return (row / panel * static_cast<std::uint32_t>(panel_stride) +
                (column / run * panel + row % panel) * run + column % run) *
               index_t{sizeof(T)};
    }
    CK_TILE_DEVICE static long_index_t stride(index_t /*dimension*/) { return panel; }
};

namespace detail {

template <class Source>
inline constexpr bool is_dense = false;
template <class T>
inline constexpr bool is_dense<matrix_batch<T>> = true;

template <class Source>
inline constexpr bool is_paged = false;
template <class T, class Pool, index_t Granule>
inline constexpr bool is_paged<paged_rows<T, Pool, Granule>> = true;

template <class Source>
inline constexpr bool is_scattered = false;
template <class T>
inline constexpr bool is_scattered<scattered_rows<T>> = true;

} // namespace detail
} // namespace ck_tile
