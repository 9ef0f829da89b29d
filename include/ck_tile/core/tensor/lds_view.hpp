// Swizzled tiles in LDS.
#pragma once

#include "ck_tile/core/arch/lds_banks.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/tensor/tensor_view.hpp"

namespace ck_tile {

/// A `Rows` x `Columns` part of a tile in `Layout`, with its dimensions swapped if `Transposed`.
template <lds_layout Layout, index_t Rows, index_t Columns, bool Transposed>
struct swizzled_descriptor {
    static constexpr index_t rank = 2;
    static constexpr index_t contiguous_dim = Transposed ? 0 : 1;
    using lengths =
        std::conditional_t<Transposed, sequence<Columns, Rows>, sequence<Rows, Columns>>;

    // The part's corner, split as in `lds_layout`: lines add and places XOR. With initialisers
    // here, clang would copy the padding after these byte by byte.
    index_t line, place;
    bool is_unhoisted; ///< See `unhoisted`.
    bool is_aligned;   ///< See `aligned_to_banks`.

    CK_TILE_HOST_DEVICE static constexpr lds_layout layout() { return Layout; }
    CK_TILE_HOST_DEVICE static constexpr auto get_lengths() {
        return make_tuple(lengths::at(number<0>{}), lengths::at(number<1>{}));
    }
    CK_TILE_HOST_DEVICE static constexpr long_index_t get_element_space_size() {
        return Layout.rows * Layout.columns;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(index_t dim) {
        return dim == contiguous_dim
                   ? min(layout().run_length(), largest_power_of_two_factor(Columns))
                   : 1;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t line_of(const multi_index<2>& index) {
        return layout().line(index.data[1 - contiguous_dim], index.data[contiguous_dim]);
    }
    CK_TILE_HOST_DEVICE static constexpr index_t place_of(const multi_index<2>& index) {
        return layout().place(index.data[1 - contiguous_dim], index.data[contiguous_dim]);
    }
    CK_TILE_HOST_DEVICE constexpr index_t calculate_offset(const multi_index<2>& index) const {
        return line + line_of(index) + (place ^ place_of(index));
    }
    CK_TILE_HOST_DEVICE static constexpr bool contains(const multi_index<2>& index) {
        return static_cast<std::uint32_t>(index[1 - contiguous_dim]) < Rows &&
               static_cast<std::uint32_t>(index[contiguous_dim]) < Columns;
    }
};

/// The descriptor of a tile with its two dimensions swapped.
template <lds_layout Layout, index_t Rows, index_t Columns, bool Transposed>
CK_TILE_HOST_DEVICE constexpr auto
transposed(const swizzled_descriptor<Layout, Rows, Columns, Transposed>& tile) {
    return swizzled_descriptor<Layout, Rows, Columns, !Transposed>{
        tile.line, tile.place, tile.is_unhoisted, tile.is_aligned};
}

namespace detail {

template <class Descriptor>
concept swizzled = requires { Descriptor::layout(); };

template <index_t Length0, index_t Length1, lds_layout Layout, index_t Rows, index_t Columns,
          bool Transposed>
CK_TILE_HOST_DEVICE constexpr auto
subtile_of(const swizzled_descriptor<Layout, Rows, Columns, Transposed>& tile, index_t i,
           index_t j) {
    constexpr index_t rows = Transposed ? Length1 : Length0,
                      columns = Transposed ? Length0 : Length1;
    constexpr lds_layout layout = Layout;
    static_assert(Rows % rows == 0 && Columns % columns == 0,
                  "ck_tile: a subtile's lengths must divide its tile's");
    static_assert(
        (is_power_of_two(rows) || rows % layout.period() == 0 || rows == Rows) &&
            (is_power_of_two(columns) || columns % layout.panel == 0),
        "ck_tile: a subtile's length must be a power of two or span whole swizzle periods");
    const multi_index<2> corner{i * Length0, j * Length1};
    return swizzled_descriptor<Layout, rows, columns, Transposed>{
        tile.line + tile.line_of(corner), tile.place ^ tile.place_of(corner), tile.is_unhoisted,
        tile.is_aligned};
}

/// How a tile distributed as `map` is read from, or written to, row-major LDS.
CK_TILE_HOST_DEVICE constexpr lds_access
lds_access_of(target which, lds_operation operation, const digit_map& map, index_t element_bytes) {
    const index_t per_read = 8 / element_bytes;
    if (operation == lds_operation::read && traits_of(which).has_transpose_load &&
        element_bytes <= 2 && suits_transposing_read(map, 1, per_read))
        return make_lds_access(rotate_for_transposing_read(map, per_read, false).lanes, 8,
                               bank_group_of(which, operation, 8));
    const index_t bytes = min(map.run_length(1) * element_bytes, +widest_access_bytes);
    return make_lds_access(map.lanes, bytes, bank_group_of(which, operation, bytes));
}

template <target Target, index_t ElementBytes, index_t Rows, index_t Columns, class Writer,
          class... Readers>
CK_TILE_HOST_DEVICE constexpr lds_layout choose_lds_layout() {
    // TMA and wgmma take only their own swizzle.
    if constexpr (traits_of(Target).has_bulk_copy) {
        return make_lds_layout(Rows, Columns, ElementBytes);
    } else {
        array<lds_access, 1 + sizeof...(Readers)> accesses{
            lds_access_of(Target, lds_operation::read, Readers::map(), ElementBytes)...};
        index_t run_bytes = widest_access_bytes;
        if constexpr (!std::is_void_v<Writer>) {
            accesses[sizeof...(Readers)] =
                lds_access_of(Target, lds_operation::write, Writer::map(), ElementBytes);
            run_bytes = 4;
        }
        return search_lds_layout(Rows, Columns, ElementBytes, 4 * traits_of(Target).lds_banks,
                                 run_bytes, accesses);
    }
}

} // namespace detail

/// A layout for a `Rows` x `Columns` tile of `T` that avoids bank conflicts, where a swizzle can,
/// when it is stored with the distribution `Writer` (`void`: by async copies) and read with each of
/// `Readers`.
template <target Target, class T, index_t Rows, index_t Columns, class Writer, class... Readers>
inline constexpr lds_layout lds_layout_for = detail::computed_once<
    detail::choose_lds_layout<Target, sizeof(storage_t<T>), Rows, Columns, Writer, Readers...>()>;

/// The tile of `T` in `Layout` at `lds`, which must be aligned to 16 bytes; for wgmma and TMA, to
/// eight rows of a panel.
template <class T, lds_layout Layout>
CK_TILE_DEVICE auto make_lds_view(void* lds) {
    return make_tensor_view<address_space_enum::lds>(
        static_cast<storage_t<T>*>(lds),
        swizzled_descriptor<Layout, Layout.rows, Layout.columns, false>{});
}

/// The same swizzled tile, whose addresses are computed at each access. That costs an instruction
/// or two, but a loop no longer holds a register for each XOR.
template <detail::any_view View>
CK_TILE_HOST_DEVICE constexpr View unhoisted(View view) {
    view.descriptor.is_unhoisted = true;
    return view;
}

/// The same swizzled tile, with the promise that it begins at a multiple of 256 bytes. The XOR
/// then comes after the tile's address is added, so a loop over stages holds one register in place
/// of one for each XOR, and runs no more instructions.
template <detail::any_view View>
CK_TILE_HOST_DEVICE constexpr View aligned_to_banks(View view) {
    view.descriptor.is_aligned = true;
    return view;
}

/// `aligned_to_banks` for a tile that stays in place. Its addresses are computed after each call of
/// this, so a loop that calls it holds one register for them.
template <detail::any_view View>
CK_TILE_DEVICE View addressed_anew(View view) {
    view.buffer.data += opaque(0);
    return aligned_to_banks(view);
}

/// One element of an LDS tile, such as the scale of a row.
template <detail::any_view View>
CK_TILE_DEVICE auto load_element(const View& view, const multi_index<2>& index) {
    return view.buffer.data[view.descriptor.calculate_offset(index)];
}

/// Part `(i, j)` of a swizzled tile that is cut into parts of `Length0` x `Length1`.
template <index_t Length0, index_t Length1, detail::any_view View>
CK_TILE_HOST_DEVICE constexpr auto subtile(const View& view, index_t i, index_t j) {
    return view.with_descriptor(detail::subtile_of<Length0, Length1>(view.descriptor, i, j));
}

} // namespace ck_tile
