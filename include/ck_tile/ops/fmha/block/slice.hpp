// Where one sequence and head lies in each tensor of an attention call.
#pragma once

#include "ck_tile/core/numeric/fast_divisor.hpp"
#include "ck_tile/core/tensor/tensor_view.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile {

/// Where a score is. Query and key count from the start of their sequence.
struct FmhaPosition {
    index_t batch;
    index_t head;
    index_t query;
    index_t key;
};

namespace detail::fmha {

/// A row stride, which the host has checked to be under 8 MiB. Knowing that, the compiler drops
/// the windows' own range check and most 64-bit arithmetic.
template <class T>
CK_TILE_DEVICE long_index_t row_stride(const FmhaStrides& strides) {
    return strides.row & ((1 << 23) / static_cast<index_t>(sizeof(T)) - 1);
}

/// A matrix whose rows run through `group` heads before they move to the next query.
template <index_t Vector>
struct packed_descriptor {
    static constexpr index_t rank = 2;

    index_t rows, columns;
    fast_divisor group;
    long_index_t query_stride, head_stride;

    CK_TILE_HOST_DEVICE constexpr auto get_lengths() const { return make_tuple(rows, columns); }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(index_t dim) {
        return dim == 1 ? Vector : 1;
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t calculate_offset(const multi_index<2>& at) const {
        const index_t query = group.divide(at[0]);
        return query * query_stride + (at[0] - query * group) * head_stride + at[1];
    }
    CK_TILE_HOST_DEVICE constexpr bool contains(const multi_index<2>& at) const {
        return at[0] < rows && at[1] < columns;
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t get_element_space_size() const {
        return rows > 0 ? calculate_offset({rows - 1, columns}) : 0;
    }
};

} // namespace detail::fmha

/// One attention matrix: a sequence and a query head, with a row for each query. With `PacksHeads`
/// it has all query heads of a group, and its rows run through those before the next query.
template <bool PacksHeads = false>
struct FmhaSlice {
    index_t batch;
    index_t head; ///< With `PacksHeads`, the group's first.
    index_t head_k;
    /// With `PacksHeads`, how many: the whole group, or 1.
    std::conditional_t<PacksHeads, fast_divisor, index_t> packed_heads;
    FmhaSequence queries;
    FmhaSequence keys; ///< Its `batch` is the cache slot, where there is a cache.

    CK_TILE_DEVICE static FmhaSlice locate(const FmhaShape& shape, const FmhaLengths& queries,
                                           const FmhaLengths& keys, index_t batch, index_t head,
                                           const FmhaKvCache& cache = {}) {
        const index_t group = shape.group_size();
        FmhaSlice slice{batch,
                        head,
                        head / group,
                        group,
                        queries.sequence(batch, shape.seqlen_q),
                        keys.sequence(batch, shape.seqlen_k)};
        slice.keys.batch = cache.slot(slice.keys.batch);
        if (!cache.has_slot(slice.keys.batch)) slice.keys = {};
        return slice;
    }

    /// Heads among the rows.
    CK_TILE_DEVICE index_t heads() const { return PacksHeads ? index_t{packed_heads} : 1; }
    CK_TILE_DEVICE index_t rows() const { return queries.length * heads(); }
    CK_TILE_DEVICE index_t query_of(index_t row) const {
        if constexpr (PacksHeads)
            return packed_heads.divide(row);
        else
            return row;
    }
    CK_TILE_DEVICE index_t head_of(index_t row) const {
        return head + row - query_of(row) * heads();
    }
    CK_TILE_DEVICE FmhaPosition position(index_t row, index_t key) const {
        return {batch, head_of(row), query_of(row), key};
    }
    CK_TILE_DEVICE bool contains(index_t row, index_t key) const {
        return row < rows() && key < keys.length;
    }

    /// [row, column] of a tensor like Q. `Vector` is the promise of `make_matrix_view`.
    template <class T, index_t Vector = 1, class Tensor>
    CK_TILE_DEVICE auto query_matrix(const Tensor& tensor, index_t columns) const {
        const long_index_t first = tensor.strides.offset(queries.batch, head, queries.first_row);
        return row_matrix<Vector>(static_cast<T*>(tensor.data) + first, tensor.strides, columns);
    }

    /// [row, key] of a tensor like the bias.
    template <class T, index_t Vector = 1, class Tensor>
    CK_TILE_DEVICE auto score_matrix(const Tensor& tensor) const {
        return row_matrix<Vector>(static_cast<T*>(tensor.data) + tensor.strides.offset(batch, head),
                                  tensor.strides, keys.length);
    }

    /// Key 0 of a tensor like K that is not paged, after the `skipped` ones.
    template <class T, class Tensor>
    CK_TILE_DEVICE T* first_key(const Tensor& tensor, index_t skipped = 0) const {
        return static_cast<T*>(tensor.data) +
               tensor.strides.offset(keys.batch, head_k, keys.first_row + skipped);
    }

    /// [key, column] of a tensor like K that is not paged.
    template <class T, index_t Vector = 1, class Tensor>
    CK_TILE_DEVICE auto key_matrix(const Tensor& tensor, index_t columns) const {
        return make_matrix_view<Vector>(first_key<T>(tensor), keys.length, columns,
                                        detail::fmha::row_stride<T>(tensor.strides));
    }

    /// The same for head `which` of a tensor that has other heads than K.
    template <class T, index_t Vector = 1, class Tensor>
    CK_TILE_DEVICE auto key_matrix(const Tensor& tensor, index_t columns, index_t which) const {
        return FmhaSlice{batch, head, which, packed_heads, queries, keys}
            .template key_matrix<T, Vector>(tensor, columns);
    }

    /// One row's element of a tensor like the LSE.
    template <class Float>
    CK_TILE_DEVICE Float* row_value(const FmhaRowValues<Float>& values, index_t row = 0) const {
        return values.data +
               values.offset(queries.batch, head_of(row), queries.first_row + query_of(row));
    }

private:
    template <index_t Vector, class T>
    CK_TILE_DEVICE auto row_matrix(T* first, const FmhaStrides& strides, index_t columns) const {
        if constexpr (PacksHeads)
            return make_tensor_view<address_space_enum::global>(
                first, detail::fmha::packed_descriptor<Vector>{rows(), columns, packed_heads,
                                                               strides.row, strides.head});
        else
            return make_matrix_view<Vector>(first, rows(), columns,
                                            detail::fmha::row_stride<T>(strides));
    }
};

} // namespace ck_tile
