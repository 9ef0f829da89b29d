// Reading an LDS tile against its grain.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/core/tensor/load_store.hpp"

namespace ck_tile {

/// Whether `Target` has an LDS read that transposes elements of type `T`. Without it,
/// `load_tile_transpose` gives the same result with narrower reads.
template <class T, target Target = compiling_target>
inline constexpr bool has_transpose_load_v =
    traits_of(Target).has_transpose_load && sizeof(storage_t<T>) <= 2;

/// Fills `tile` with the transpose of the row-major matrix in `lds`. All lanes must be active.
/// Elements out of range are zero.
template <register_tile Tile, detail::tile_memory Memory>
CK_TILE_DEVICE void load_tile_transpose(Tile& tile, const Memory& lds) {
    using T = typename Tile::DataType;
    using view = typename detail::memory_traits<Memory>::view;
    using received = transposed_distribution<typename Tile::distribution>;
    static_assert(
        view::space == address_space_enum::lds,
        "ck_tile: load_tile_transpose reads LDS; make the view with address_space_enum::lds");
    constexpr index_t per_read = max<index_t>(8 / sizeof(T), 1);
    static_distributed_tensor<T, received> straight;
    const auto memory = detail::without_distribution(lds);
    constexpr bool transposes =
        has_transpose_load_v<T> && view::descriptor_type::vector_length(1) % per_read == 0 &&
        detail::suits_transposing_read(received::map(), 1, per_read) &&
        detail::tile_fits<decltype(straight), remove_cvref_t<decltype(memory)>>;
    if constexpr (transposes) {
        using supplied = detail::distribution_of<detail::rotate_for_transposing_read(
            received::map(), per_read, false)>;
        using access = detail::vector_access<supplied, view, 8>;
        const auto cursor = detail::make_cursor<supplied>(memory);
        bool is_inside = true;
        if constexpr (detail::any_window<Memory>) {
            constexpr auto plan = access::plan();
            CK_TILE_UNROLL
            for (const auto& offset : plan.offset) is_inside &= cursor.contains(offset);
            is_inside = !warp_any(!is_inside);
        }
        if (is_inside) {
            detail::fill_vectors<access>(tile.slots.data, [&](const auto& offset, index_t) {
                return detail::load_bits_transposed<sizeof(T)>(cursor.pointer(offset));
            });
            return;
        }
    }
    // The instruction cannot leave out an element, so a window across an edge is read plainly too.
    if constexpr (!transposes || detail::any_window<Memory>) {
        load_tile(straight, memory);
        tile.slots = straight.slots;
    }
}

/// The transpose of an LDS window of 16 or 8-bit elements. The window's distribution says which
/// lane fetches which 8 bytes; the result's follows from how the instruction deals them out.
template <detail::any_window Window>
CK_TILE_DEVICE auto load_tile_transpose(const Window& window) {
    using T = typename Window::DataType;
    constexpr auto supplied = Window::distribution::map();
    constexpr index_t per_read = 8 / sizeof(T);
    constexpr detail::digit first = supplied.slots.items[0];
    constexpr bool distribution_qualifies = sizeof(T) <= 2 && supplied.rank == 2 &&
                                            first.dim == 1 && first.stride == 1 &&
                                            first.length % per_read == 0;
    static_assert(distribution_qualifies,
                  "ck_tile: load_tile_transpose needs 16 or 8-bit elements "
                  "and a distribution whose fastest registers hold 8 bytes of a row");
    static_distributed_tensor<
        T, detail::distribution_of<
               detail::rotate_for_transposing_read(supplied, per_read, true).transposed()>>
        tile;
    load_tile_transpose(tile, window);
    return tile;
}

} // namespace ck_tile
