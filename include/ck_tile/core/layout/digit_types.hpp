// Digit maps as types. Equal maps are equal types, and no type has a class-valued template
// argument, which nvcc cannot write into a kernel's host stub.
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile::detail {

template <index_t Dim, index_t Length, index_t Stride>
struct step;

template <class... Steps>
struct steps;
template <index_t... Dims, index_t... Lengths, index_t... Strides>
struct steps<step<Dims, Lengths, Strides>...> {
    static constexpr index_t size = (1 * ... * Lengths);

    CK_TILE_HOST_DEVICE static constexpr digit_list value() {
        return {{digit{Dims, Lengths, Strides}...}, sizeof...(Dims)};
    }

    /// `index` moved by each digit of `number`. Every access to a tile has a copy of this, so it
    /// calls nothing and takes no address.
    template <index_t Rank>
    CK_TILE_HOST_DEVICE static constexpr multi_index<Rank>
    advance([[maybe_unused]] std::uint32_t number, multi_index<Rank> index) {
        ((index.data[Dims < 0 ? 0 : Dims] +=
          Dims < 0 ? 0 : static_cast<index_t>(number % Lengths) * Strides,
          number /= Lengths),
         ...);
        return index;
    }
};

template <auto Map>
struct canonical_map {
    static constexpr digit_map map = Map.merged();
    static constexpr digit_list lists[3] = {map.slots, map.lanes, map.warps};
};

template <class Canonical, index_t List,
          class Positions = make_index_sequence<Canonical::lists[List].count>>
struct steps_for;
template <class Canonical, index_t List, index_t... Positions>
struct steps_for<Canonical, List, sequence<Positions...>> {
    using type = steps<step<Canonical::lists[List].items[Positions].dim,
                            Canonical::lists[List].items[Positions].length,
                            Canonical::lists[List].items[Positions].stride>...>;
};

template <class Canonical, class Dims = make_index_sequence<Canonical::map.rank>>
struct lengths_for;
template <class Canonical, index_t... Dims>
struct lengths_for<Canonical, sequence<Dims...>> {
    using type = sequence<Canonical::map.length(Dims)...>;
};

} // namespace ck_tile::detail
