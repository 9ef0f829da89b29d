// An operand that lies in LDS as 8-bit floats, and is widened in the registers that multiply it.
// Where only one warp reads a tile, that spares it a second trip through LDS.
#pragma once

#include "ck_tile/core/arch/widen.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/core/tensor/shuffle.hpp"

namespace ck_tile {
namespace detail {

/// The same threads' elements, in the order of memory whose contiguous dimension is `dim`.
CK_TILE_HOST_DEVICE constexpr digit_map with_slots_along(digit_map map, index_t dim) {
    map.slots = map.slots.along(dim).push(map.slots.along(1 - dim));
    return map;
}

} // namespace detail

/// `Gemm::load_b` for a view of the product's own type or of 8-bit floats. If those are not
/// K-contiguous, a lane reads `Gemm::config.b_run` of them at a time.
template <class Gemm, detail::any_view View>
CK_TILE_DEVICE typename Gemm::b_tile load_widened_b(const View& view) {
    using Stored = typename View::DataType;
    if constexpr (std::is_same_v<Stored, typename Gemm::b_type>) {
        return Gemm::load_b(view);
    } else {
        using as_stored = detail::distribution_of<detail::with_slots_along(
            Gemm::b_distribution::map(), View::descriptor_type::contiguous_dim)>;
        static_distributed_tensor<Stored, as_stored> codes;
        load_tile(codes, view);
        static_distributed_tensor<typename Gemm::b_type, as_stored> values;
        detail::widen_elements(values.slots.data, codes.slots.data);
        typename Gemm::b_tile wide;
        shuffle_tile(wide, values);
        return wide;
    }
}

} // namespace ck_tile
