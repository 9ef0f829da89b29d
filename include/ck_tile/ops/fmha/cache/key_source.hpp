// Where the keys or values of one sequence and head lie, in a tensor that may be paged.
#pragma once

#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/ops/fmha/block/slice.hpp"

namespace ck_tile {

/// The source of a tensor like K, whose rows have `columns` elements. With `MayBePaged`, the call
/// decides whether it has a table. `Source` may also be `scattered_rows`.
template <class T, bool MayBePaged, class Source = paged_rows<const T>, bool PacksHeads>
CK_TILE_DEVICE Source fmha_key_source(const FmhaInput& tensor, index_t columns,
                                      const FmhaKvCache& cache,
                                      const FmhaSlice<PacksHeads>& slice) {
    const FmhaStrides& strides = tensor.strides;
    const bool is_paged = MayBePaged && cache.paged();
    const T* const data = is_paged
                              ? static_cast<const T*>(tensor.data) + slice.head_k * strides.head
                              : slice.template first_key<const T>(tensor);
    return {.pool = {data, cache.page_size, columns, strides.row, is_paged ? cache.entries : 1,
                     strides.batch},
            .table = is_paged ? cache.pages_of(slice.keys) : nullptr,
            .rows = slice.keys.length,
            .column_stride = strides.column};
}

} // namespace ck_tile
