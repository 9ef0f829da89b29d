// Moving tiles between memory and registers. The memory side is a window, or a whole view whose
// lengths are constants, such as a swizzled LDS tile, which all lanes of a warp move together.
#pragma once

#include "ck_tile/core/arch/nvidia/matrix_transfer.hpp"
#include "ck_tile/core/tensor/cursor.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile {
namespace detail {

template <class T>
concept tile_memory = any_window<T> || any_view<T>;

template <class Memory>
struct memory_traits {
    using view = Memory;
    using lengths = typename static_lengths<
        decltype(std::declval<typename Memory::descriptor_type>().get_lengths())>::type;
};
template <any_window Memory>
struct memory_traits<Memory> {
    using view = typename Memory::view_type;
    using lengths = typename Memory::lengths;
};

template <class Tile, class Memory>
inline constexpr bool distribution_agrees = true;
template <class Tile, class View, class Lengths, class... Parts>
inline constexpr bool
    distribution_agrees<Tile, tile_window<View, Lengths, tile_distribution<Parts...>>> =
        !std::is_same_v<Lengths, typename Tile::distribution::lengths> ||
        same_placement<typename Tile::distribution, tile_distribution<Parts...>>;

template <class Tile, class Memory>
inline constexpr bool tile_fits =
    std::is_same_v<typename Tile::distribution::lengths, typename memory_traits<Memory>::lengths> &&
    std::is_same_v<typename Tile::DataType, typename Memory::DataType> &&
    distribution_agrees<Tile, Memory>;

/// Says why not. Nothing may depend on it, or one mistake would cause a cascade of errors.
template <class Tile, class Memory>
CK_TILE_DEVICE void refuse_misfit() {
    using tile_lengths = typename Tile::distribution::lengths;
    using window_lengths = typename memory_traits<Memory>::lengths;
    if constexpr (!std::is_same_v<tile_lengths, window_lengths>)
        static_assert(std::is_same_v<tile_lengths, window_lengths>,
                      "ck_tile: a tile and its window must have the same shape");
    else if constexpr (!std::is_same_v<typename Tile::DataType, typename Memory::DataType>)
        static_assert(std::is_same_v<typename Tile::DataType, typename Memory::DataType>,
                      "ck_tile: a tile and its window must have the same element type; convert "
                      "with cast_tile");
    else {
        constexpr bool distributions_agree = distribution_agrees<Tile, Memory>;
        static_assert(distributions_agree,
                      "ck_tile: a tile and its window must have the same "
                      "distribution; make the window without one, or see convert_layout");
    }
}

/// The widest vectors that both the distribution and the memory allow.
template <class Distribution, class View, index_t MaxBytes = widest_access_bytes>
struct vector_access {
    CK_TILE_HOST_DEVICE static constexpr index_t width_along(index_t dim) {
        const index_t promised = View::descriptor_type::vector_length(dim);
        const index_t fitting = MaxBytes / static_cast<index_t>(sizeof(typename View::DataType));
        return min(min(Distribution::map().run_length(dim), largest_power_of_two_factor(promised)),
                   max(fitting, 1));
    }
    CK_TILE_HOST_DEVICE static constexpr index_t widest_dim() {
        index_t best = 0;
        for (index_t dim = 1; dim < Distribution::rank; ++dim)
            if (width_along(dim) >= width_along(best)) best = dim;
        return best;
    }

    static constexpr index_t dim = widest_dim(), width = width_along(dim);
    static constexpr index_t bytes = width * sizeof(typename View::DataType);

    CK_TILE_HOST_DEVICE static constexpr auto plan() {
        return plan_accesses<Distribution::rank, Distribution::slot_count, width>(
            Distribution::map().slots, dim);
    }
};

/// Sets each vector of `slots` to `load(offset, access)`.
template <class Access, class T, class Load>
CK_TILE_DEVICE void fill_vectors(T* slots, Load load) {
    constexpr auto plan = Access::plan();
    CK_TILE_UNROLL
    for (index_t i = 0; i < plan.count; ++i) {
        if constexpr (plan.slots_are_adjacent) {
            unpack(slots + plan.first_slot[i], load(plan.offset[i], i));
        } else {
            T vector[plan.width];
            unpack(vector, load(plan.offset[i], i));
            CK_TILE_UNROLL
            for (index_t element = 0; element < plan.width; ++element)
                slots[plan.first_slot[i] + plan.slot_step[element]] = vector[element];
        }
    }
}

/// Calls `visit(offset, bits)` for each vector of `slots`.
template <class Access, class T, class Visit>
CK_TILE_DEVICE void visit_vectors(const T* slots, Visit visit) {
    constexpr auto plan = Access::plan();
    CK_TILE_UNROLL
    for (index_t i = 0; i < plan.count; ++i) {
        if constexpr (plan.slots_are_adjacent) {
            visit(plan.offset[i], pack<bits<Access::bytes>>(slots + plan.first_slot[i]));
        } else {
            T vector[plan.width];
            CK_TILE_UNROLL
            for (index_t element = 0; element < plan.width; ++element)
                vector[element] = slots[plan.first_slot[i] + plan.slot_step[element]];
            visit(plan.offset[i], pack<bits<Access::bytes>>(vector));
        }
    }
}

/// Whether a whole swizzled tile moves by sm_90a's matrix loads and stores.
template <class Distribution, class Memory>
CK_TILE_HOST_DEVICE constexpr bool moves_as_matrices() {
    if constexpr (traits_of(compiling_target).has_matrix_transfer &&
                  requires { Memory::descriptor_type::layout(); }) {
        using descriptor = typename Memory::descriptor_type;
        constexpr index_t bytes = sizeof(typename Memory::DataType),
                          dim = descriptor::contiguous_dim;
        return descriptor::vector_length(dim) * bytes >= 16 &&
               suits_matrix_transfer(Distribution::map(), dim, bytes);
    }
    return false;
}

/// Calls `move(slots, row address, transposes)` for each 16 bytes of a thread's slots.
template <class Distribution, class View, class T, class Move>
CK_TILE_DEVICE void for_each_matrix_row(T* slots, const View& view, Move move) {
    constexpr index_t dim = View::descriptor_type::contiguous_dim;
    using rows = distribution_of<matrix_transfer_rows(Distribution::map(), dim, sizeof(T))>;
    constexpr auto plan = vector_access<rows, View>::plan();
    const auto cursor = make_cursor<rows>(view);
    CK_TILE_UNROLL
    for (index_t i = 0; i < plan.count; ++i)
        move(slots + i * plan.width, cursor.pointer(plan.offset[i]),
             bool_constant<Distribution::map().lanes.items[0].dim != dim>{});
}

} // namespace detail

/// Fills `tile` from memory of its shape. Elements out of range are zero.
template <register_tile Tile, detail::tile_memory Memory>
CK_TILE_DEVICE void load_tile(Tile& tile, const Memory& memory) {
    using distribution = typename Tile::distribution;
    if constexpr (!detail::tile_fits<Tile, Memory>) {
        detail::refuse_misfit<Tile, Memory>();
    } else if constexpr (detail::moves_as_matrices<distribution, Memory>()) {
        detail::for_each_matrix_row<distribution>(
            tile.slots.data, memory, [](auto* slots, char* row, auto transposes) {
                detail::unpack(slots, detail::load_matrices<decltype(transposes)::value>(row));
            });
    } else {
        using access =
            detail::vector_access<distribution, typename detail::memory_traits<Memory>::view>;
        const auto cursor = detail::make_cursor<distribution>(memory);
        detail::fill_vectors<access>(tile.slots.data, [&](const auto& offset, index_t) {
            return cursor.template load<access::bytes>(offset);
        });
    }
}

/// The tile of `distribution` that a whole view holds.
template <detail::tile_memory Memory, class Distribution>
CK_TILE_DEVICE auto load_tile(const Memory& memory, Distribution /*distribution*/) {
    static_distributed_tensor<typename Memory::DataType, Distribution> tile;
    load_tile(tile, memory);
    return tile;
}

/// The tile that a window with a distribution holds.
template <detail::any_window Window>
CK_TILE_DEVICE auto load_tile(const Window& window) {
    static_assert(!std::is_void_v<typename Window::distribution>,
                  "ck_tile: load_tile needs a window with a distribution");
    return load_tile(window, window.get_tile_distribution());
}

/// Writes `tile` to memory of its shape. Elements out of range are dropped.
template <detail::tile_memory Memory, register_tile Tile>
CK_TILE_DEVICE void store_tile(const Memory& memory, const Tile& tile) {
    using distribution = typename Tile::distribution;
    if constexpr (!detail::tile_fits<Tile, Memory>) {
        detail::refuse_misfit<Tile, Memory>();
    } else if constexpr (detail::moves_as_matrices<distribution, Memory>()) {
        detail::for_each_matrix_row<distribution>(
            tile.slots.data, memory, [](auto* slots, char* row, auto transposes) {
                detail::store_matrices<decltype(transposes)::value>(
                    row, detail::pack<detail::bits<16>>(slots));
            });
    } else {
        using access =
            detail::vector_access<distribution, typename detail::memory_traits<Memory>::view>;
        const auto cursor = detail::make_cursor<distribution>(memory);
        detail::visit_vectors<access>(tile.slots.data, [&](const auto& offset, auto bits) {
            cursor.template store<access::bytes>(offset, bits);
        });
    }
}

} // namespace ck_tile
