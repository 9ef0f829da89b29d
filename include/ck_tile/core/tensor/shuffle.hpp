// Reordering the elements within each thread's registers.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"

namespace ck_tile {

/// Gives `out` the elements of `in`, which the same threads hold in another order.
template <register_tile Out, register_tile In>
CK_TILE_DEVICE void shuffle_tile(Out& out, const In& in) {
    using T = typename Out::DataType;
    constexpr auto to = Out::distribution::map().normalised(),
                   from = In::distribution::map().normalised();
    constexpr bool threads_keep_their_elements =
        std::is_same_v<typename Out::distribution::lengths, typename In::distribution::lengths> &&
        to.lanes == from.lanes && to.warps == from.warps;
    static_assert(threads_keep_their_elements,
                  "ck_tile: shuffle_tile and transpose_tile2d move nothing between threads; their "
                  "tiles must differ only in the order of registers. See convert_layout");
    if constexpr (!std::is_same_v<T, typename In::DataType>) {
        shuffle_tile(out, cast_tile<T>(in));
    } else if constexpr (threads_keep_their_elements) {
        constexpr auto source = detail::match_slots<Out::slot_count>(to, from);
        if constexpr (sizeof(T) < 4 && sizeof(Out) % 4 == 0) {
            const auto words = bit_cast<array<std::uint32_t, sizeof(Out) / 4>>(in.slots);
            auto result = words;
            CK_TILE_UNROLL
            for (index_t i = 0; i < words.size(); ++i)
                result[i] = detail::gather_word<sizeof(T)>(words.data, &source[i * 4 / sizeof(T)]);
            out.slots = bit_cast<decltype(out.slots)>(result);
        } else {
            const auto before = in.slots;
            CK_TILE_UNROLL
            for (index_t slot = 0; slot < Out::slot_count; ++slot)
                out.slots[slot] = before[source[slot]];
        }
    }
}

/// Gives `out` the transpose of `in`. Each thread must hold the same elements in both.
template <register_tile Out, register_tile In>
CK_TILE_DEVICE void transpose_tile2d(Out& out, const In& in) {
    shuffle_tile(out, transposed(in));
}

} // namespace ck_tile
