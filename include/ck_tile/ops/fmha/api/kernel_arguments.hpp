// Parts of a call in the form that kernels take them, forward and backward.
#pragma once

#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/ops/fmha/api/validate.hpp"

namespace ck_tile::detail::fmha {

/// A copy of the call's variant, which may have no default constructor.
template <class Variant>
Variant variant_of(const FmhaFwdArgs& args) {
    array<char, sizeof(Variant)> bytes{};
    if constexpr (!std::is_empty_v<Variant>) __builtin_memcpy(&bytes, args.variant, sizeof bytes);
    return bit_cast<Variant>(bytes);
}

/// A tensor as the copy engine indexes it: [batch][head][row][column].
template <class T, class Tensor>
matrix_batch<const T> matrices_of(const Tensor& tensor, const extents& size) {
    return {.data = static_cast<const T*>(tensor.data),
            .rows = size.empty() ? 0 : static_cast<index_t>(size.rows),
            .columns = static_cast<index_t>(size.columns),
            .row_stride = tensor.strides.row,
            .inner_count = static_cast<index_t>(size.heads),
            .inner_stride = tensor.strides.head,
            .outer_count = static_cast<index_t>(size.batch),
            .outer_stride = tensor.strides.batch};
}

} // namespace ck_tile::detail::fmha
