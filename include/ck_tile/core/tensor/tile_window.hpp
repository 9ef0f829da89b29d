// A window is a tile-shaped piece of a view, at an origin that can move.
#pragma once

#include "ck_tile/core/tensor/tensor_view.hpp"
#include "ck_tile/core/tensor/tile_distribution.hpp"

namespace ck_tile {

/// `Distribution` is `void` for a window that has none yet.
template <class View, class Lengths, class Distribution = void>
struct tile_window {
    using DataType = typename View::DataType;
    using view_type = View;
    using lengths = Lengths;
    using distribution = Distribution;
    static constexpr index_t rank = Lengths::size();
    static_assert(rank == View::rank,
                  "ck_tile: a window needs one length per dimension of its view");

    View view;
    multi_index<rank> origin;

    CK_TILE_HOST_DEVICE constexpr const View& get_bottom_tensor_view() const { return view; }
    CK_TILE_HOST_DEVICE constexpr multi_index<rank> get_window_origin() const { return origin; }
    CK_TILE_HOST_DEVICE static constexpr auto get_window_lengths() {
        return generate_tuple([](auto dim) { return Lengths::at(dim); }, number<rank>{});
    }
    CK_TILE_HOST_DEVICE static constexpr Distribution get_tile_distribution() {
        return Distribution();
    }
    CK_TILE_HOST_DEVICE constexpr void move(const multi_index<rank>& step) {
        origin = origin + step;
    }
    CK_TILE_HOST_DEVICE constexpr void set_window_origin(const multi_index<rank>& to) {
        origin = to;
    }
};

namespace detail {

template <class T>
inline constexpr bool is_window = false;
template <class View, class Lengths, class Distribution>
inline constexpr bool is_window<tile_window<View, Lengths, Distribution>> = true;

template <class T>
concept any_window = is_window<remove_cvref_t<T>>;

template <class Lengths>
struct static_lengths {
    static_assert(never<Lengths>, "ck_tile: a window's lengths must be a tuple of number<>s");
};
template <index_t... Values>
struct static_lengths<sequence<Values...>> {
    using type = sequence<Values...>;
};
template <auto... Values>
struct static_lengths<tuple<constant<Values>...>> {
    using type = sequence<static_cast<index_t>(Values)...>;
};

template <class WindowLengths, class DistributionLengths>
struct require_distribution_covers_window {
    static constexpr bool value = std::is_same_v<WindowLengths, DistributionLengths>;
    static_assert(value, "ck_tile: a distribution must cover its window exactly: the factors of "
                         "each dimension must multiply to the window's length");
};

template <class Memory>
CK_TILE_HOST_DEVICE constexpr auto without_distribution(const Memory& memory) {
    if constexpr (any_window<Memory>)
        return tile_window<typename Memory::view_type, typename Memory::lengths>{memory.view,
                                                                                 memory.origin};
    else
        return memory;
}

template <index_t... Lengths>
CK_TILE_HOST_DEVICE constexpr multi_index<sizeof...(Lengths)> last_index(sequence<Lengths...>) {
    return {(Lengths - 1)...};
}

} // namespace detail

/// A window of `lengths`, a tuple of `number`s, whose first element is at `origin`. A window on
/// global memory has no negative stride and spans under 2 GiB, wherever it lies; on AMD a kernel
/// traps on one that spans more.
template <detail::any_view View, class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_tile_window(const View& view, const Lengths& /*lengths*/,
                                                    const multi_index<View::rank>& origin) {
    return tile_window<View, typename detail::static_lengths<Lengths>::type>{view, origin};
}

/// The same window at another origin.
template <detail::any_window Window>
CK_TILE_HOST_DEVICE constexpr Window make_tile_window(const Window& window,
                                                      const multi_index<Window::rank>& origin) {
    return {window.view, origin};
}

/// The same window with a distribution.
template <detail::any_window Window, class Distribution>
    requires detail::is_distribution<Distribution>
CK_TILE_HOST_DEVICE constexpr auto make_tile_window(const Window& window, Distribution) {
    [[maybe_unused]] constexpr bool covers =
        detail::require_distribution_covers_window<typename Window::lengths,
                                                   typename Distribution::lengths>::value;
    return tile_window<typename Window::view_type, typename Distribution::lengths, Distribution>{
        window.view, window.origin};
}

/// The same window at another origin, with a distribution.
template <detail::any_window Window, class Distribution>
    requires detail::is_distribution<Distribution>
CK_TILE_HOST_DEVICE constexpr auto make_tile_window(const Window& window,
                                                    const multi_index<Window::rank>& origin,
                                                    Distribution distribution) {
    return make_tile_window(make_tile_window(window, origin), distribution);
}

/// A window with a distribution, which must have these `lengths`.
template <detail::any_view View, class Lengths, class Distribution>
CK_TILE_HOST_DEVICE constexpr auto make_tile_window(const View& view, const Lengths& lengths,
                                                    const multi_index<View::rank>& origin,
                                                    Distribution distribution) {
    return make_tile_window(make_tile_window(view, lengths, origin), distribution);
}

/// A window of the distribution's own shape.
template <detail::any_view View, class Distribution>
    requires detail::is_distribution<Distribution>
CK_TILE_HOST_DEVICE constexpr auto
make_tile_window(const View& view, const multi_index<View::rank>& origin, Distribution) {
    return tile_window<View, typename Distribution::lengths, Distribution>{view, origin};
}

/// Adds `step` to the origin.
template <detail::any_window Window>
CK_TILE_HOST_DEVICE constexpr void move_tile_window(Window& window,
                                                    const multi_index<Window::rank>& step) {
    window.move(step);
}

} // namespace ck_tile
