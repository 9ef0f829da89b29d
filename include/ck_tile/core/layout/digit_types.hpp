// Digit maps as types. Equal maps are equal types, and no type has a class-valued template
// argument, which nvcc cannot write into a kernel's host stub.
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile::detail {

template <index_t Dim, index_t Length, index_t Stride>
struct step {
    CK_TILE_HOST_DEVICE static constexpr digit value() { return {Dim, Length, Stride}; }

    /// Takes this digit off `number` and moves `index` by it.
    template <index_t Rank>
    CK_TILE_HOST_DEVICE static constexpr void consume(std::uint32_t& number,
                                                      multi_index<Rank>& index) {
        if constexpr (Dim >= 0) index[Dim] += static_cast<index_t>(number % Length) * Stride;
        number /= Length;
    }
};

template <class... Steps>
struct steps {
    CK_TILE_HOST_DEVICE static constexpr digit_list value() {
        return make_digits(Steps::value()...);
    }

    template <index_t Rank>
    CK_TILE_HOST_DEVICE static constexpr void advance([[maybe_unused]] std::uint32_t number,
                                                      multi_index<Rank>& index) {
        (Steps::consume(number, index), ...);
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
