// The window of an optional tensor that is absent.
#pragma once

#include "ck_tile/core/tensor/tile_window.hpp"

namespace ck_tile {

/// It has lengths and can be passed around and moved like any window, but not loaded or stored.
template <class Lengths>
struct null_tile_window {
    Lengths window_lengths;

    CK_TILE_HOST_DEVICE constexpr Lengths get_window_lengths() const { return window_lengths; }
    CK_TILE_HOST_DEVICE constexpr multi_index<Lengths::size()> get_window_origin() const {
        return {};
    }
};

template <class Lengths>
CK_TILE_HOST_DEVICE constexpr null_tile_window<Lengths> make_null_tile_window(Lengths lengths) {
    return {lengths};
}

template <class Window>
CK_TILE_HOST_DEVICE constexpr bool is_null_tile_window(const Window& /*window*/) {
    return false;
}
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr bool
is_null_tile_window(const null_tile_window<Lengths>& /*window*/) {
    return true;
}

template <class Lengths, class Distribution>
    requires detail::is_distribution<Distribution>
CK_TILE_HOST_DEVICE constexpr auto make_tile_window(null_tile_window<Lengths> window,
                                                    Distribution) {
    return window;
}

template <class Lengths>
CK_TILE_HOST_DEVICE constexpr void move_tile_window(null_tile_window<Lengths>& /*window*/,
                                                    const multi_index<Lengths::size()>& /*step*/) {}

} // namespace ck_tile
