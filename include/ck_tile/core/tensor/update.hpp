// Combining a tile with what memory already holds.
#pragma once

#include "ck_tile/core/arch/atomic.hpp"
#include "ck_tile/core/tensor/load_store.hpp"

namespace ck_tile {
namespace detail {

template <memory_operation_enum Operation, class View, index_t Bytes, class Cursor>
CK_TILE_DEVICE void update_at(const Cursor& cursor, const multi_index<View::rank>& offset,
                              bits<Bytes> value) {
    using T = typename View::DataType;
    if constexpr (requires { cursor.buffer(); }) {
        update_bits<Operation, T, Bytes>(cursor.buffer(), cursor.byte_offset(offset), value);
    } else {
        if constexpr (requires { cursor.contains(offset); })
            if (!cursor.contains(offset)) return;
        update_bits<Operation, View::space, Bytes>(reinterpret_cast<T*>(cursor.pointer(offset)),
                                                   value);
    }
}

} // namespace detail

/// Applies `Operation` to memory of the tile's shape. Elements out of range are dropped. Every
/// thread applies what it holds, so an element that the distribution replicates is added once per
/// copy. 16-bit floats need vectors of two or more to reach AMD's packed instructions.
template <memory_operation_enum Operation, detail::tile_memory Memory, register_tile Tile>
CK_TILE_DEVICE void update_tile(const Memory& memory, const Tile& tile) {
    if constexpr (Operation == memory_operation_enum::set) {
        store_tile(memory, tile);
    } else if constexpr (!detail::tile_fits<Tile, Memory>) {
        detail::refuse_misfit<Tile, Memory>();
    } else {
        using distribution = typename Tile::distribution;
        using view = typename detail::memory_traits<Memory>::view;
        using access = detail::vector_access<distribution, view>;
        const auto cursor = detail::make_cursor<distribution>(memory);
        detail::visit_vectors<access>(tile.slots.data, [&](const auto& offset, auto bits) {
            detail::update_at<Operation, view, access::bytes>(cursor, offset, bits);
        });
    }
}

/// Applies the view's own operation, such as an atomic add.
template <detail::tile_memory Memory, register_tile Tile>
CK_TILE_DEVICE void update_tile(const Memory& memory, const Tile& tile) {
    update_tile<detail::memory_traits<Memory>::view::operation>(memory, tile);
}

} // namespace ck_tile
