// Which thread holds which element of a tile, in which register.
#pragma once

#include "ck_tile/core/arch/checks.hpp"
#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/core/layout/digit_types.hpp"
#include "ck_tile/core/layout/encoding.hpp"

namespace ck_tile {

/// The `Position`-th smallest of the coordinates that a thread holds along one dimension.
template <index_t Position>
struct tile_distributed_index {
    static constexpr index_t position = Position;
};

/// The `Count` coordinates that a thread holds along one dimension.
template <index_t Count>
struct tile_distributed_span {
    static constexpr index_t count = Count;
};

/// Where an element is held.
struct tile_owner {
    index_t warp, lane, slot;
};

/// Made by `make_static_tile_distribution`. Distributions that place every element alike are the
/// same type. One that spans fewer warps than the block repeats: each group of warps has its own
/// tile.
template <class Lengths, class Slots, class Lanes, class Warps>
struct tile_distribution {
    using lengths = Lengths;
    static constexpr index_t rank = Lengths::size();
    static constexpr index_t slot_count = Slots::size;
    static constexpr index_t lane_count = Lanes::size;
    static constexpr index_t warp_count = Warps::size;

    /// The digits, for the library's compile-time planning.
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map map() {
        return {rank, Slots::value(), Lanes::value(), Warps::value()};
    }

    /// The tile's shape, as a tuple of `number`s.
    CK_TILE_HOST_DEVICE static constexpr auto get_lengths() {
        return generate_tuple([](auto dim) { return Lengths::at(dim); }, number<rank>{});
    }

    /// The element in one slot of one thread.
    CK_TILE_HOST_DEVICE static constexpr multi_index<rank> element_of(index_t warp, index_t lane,
                                                                      index_t slot = 0) {
        return Slots::advance(slot,
                              Lanes::advance(lane, Warps::advance(warp, multi_index<rank>{})));
    }

    /// The inverse. Of several copies it names the first.
    CK_TILE_HOST_DEVICE static constexpr tile_owner owner_of(const multi_index<rank>& element) {
        tile_owner owner{};
        for (index_t dim = 0; dim < rank; ++dim) {
            owner.warp += Warps::value().value_at(element[dim], dim);
            owner.lane += Lanes::value().value_at(element[dim], dim);
            owner.slot += Slots::value().value_at(element[dim], dim);
        }
        return owner;
    }

    /// The shortest encoding that gives this distribution.
    CK_TILE_HOST_DEVICE static constexpr auto get_static_tile_distribution_encoding() {
        return detail::encoding_from<detail::lists_of(map())>{};
    }

    /// The calling thread's first element.
    CK_TILE_DEVICE static multi_index<rank> calculate_index() {
        static_assert(lane_count == get_warp_size<compiling_target>() || !is_device_pass,
                      "ck_tile: a distribution's lane factors must multiply to the warp size");
        detail::check_block_has_warps<warp_count>();
        // Not get_warp_id(): the compiler would not hoist its cross-lane read out of a loop.
        return element_of(static_cast<std::uint32_t>(get_thread_id()) / lane_count, get_lane_id());
    }

    CK_TILE_HOST_DEVICE static constexpr auto get_distributed_spans() {
        return generate_tuple(
            [](auto dim) {
                return tile_distributed_span<Slots::value().along(decltype(dim)::value).size()>{};
            },
            number<rank>{});
    }

    /// The slot that one distributed index per dimension names.
    template <index_t... Positions>
    CK_TILE_HOST_DEVICE static constexpr index_t
    slot_of(tuple<tile_distributed_index<Positions>...>) {
        static_assert(sizeof...(Positions) == rank,
                      "ck_tile: a tile's index needs one distributed index for each dimension");
        const detail::digit_list slots = Slots::value();
        index_t slot = 0, dim = 0;
        ((slot += slots.value_at(slots.along(dim).coordinate(Positions, dim), dim), ++dim), ...);
        return slot;
    }
};

namespace detail {

template <class Canonical>
struct distribution_for {
    using type = tile_distribution<
        typename lengths_for<Canonical>::type, typename steps_for<Canonical, 0>::type,
        typename steps_for<Canonical, 1>::type, typename steps_for<Canonical, 2>::type>;
};

/// The distribution of a digit map. (`auto`: GCC 12 crashes on aliases with class-typed
/// parameters.)
template <auto Map>
using distribution_of = typename distribution_for<canonical_map<Map>>::type;

template <class T>
inline constexpr bool is_distribution = false;
template <class... Parts>
inline constexpr bool is_distribution<tile_distribution<Parts...>> = true;

/// Whether two tiles keep each element in the same register.
template <class Left, class Right>
inline constexpr bool same_placement = Left::map().normalised() == Right::map().normalised();
template <class Same>
inline constexpr bool same_placement<Same, Same> = true;

} // namespace detail

/// The `tile_distribution_encoding` of a distribution.
template <class Distribution>
using encoding_of = decltype(Distribution::get_static_tile_distribution_encoding());

/// The distribution that sees the same registers with the last two dimensions swapped.
template <class Distribution>
using transposed_distribution = detail::distribution_of<Distribution::map().transposed()>;

} // namespace ck_tile
