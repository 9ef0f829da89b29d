// A transform computes some old indices of a descriptor from some new ones. Each has:
//   old_count, new_count, lengths()   the lengths of the new dimensions
//   apply(old, index)                 false if the new index lies in padding
//   vector_length(old, dim)           what is left along a new dimension of the old ones' vectors
// Lengths and amounts may be `number`s or run-time values. Vectors survive only what is constant.
#pragma once

#include "ck_tile/core/tensor/tensor_descriptor.hpp"

namespace ck_tile {
namespace detail {

/// The longest vectors, up to `vector`, that a multiple of `Amount` never splits.
template <class Amount>
CK_TILE_HOST_DEVICE constexpr index_t vector_dividing(index_t vector) {
    if constexpr (is_constant<Amount>)
        return greatest_common_divisor(vector, Amount::value < 0 ? -Amount::value : Amount::value);
    else
        return 1;
}

template <class Values, index_t Position>
using element_t = remove_cvref_t<decltype(std::declval<Values>()[number<Position>{}])>;

CK_TILE_HOST_DEVICE constexpr bool is_below(index_t index, index_t length) {
    return static_cast<std::uint32_t>(index) < static_cast<std::uint32_t>(max(length, 0));
}

template <class Values>
CK_TILE_HOST_DEVICE constexpr auto to_tuple(const Values& values) {
    return generate_tuple([&](auto position) { return values[position]; },
                          number<Values::size()>{});
}

/// old = new + shift, where old is below `end`: pass-through, padding and slices. The new length is
/// whole vectors if the old one was and they divide `Unit`.
template <class Length, class Shift, class End, class Unit, bool IsSlice>
struct shift_transform {
    using length_unit = Unit;
    static constexpr index_t old_count = 1, new_count = 1;
    Length length;
    Shift shift;
    End end;

    CK_TILE_HOST_DEVICE constexpr auto lengths() const { return make_tuple(length); }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t* index) const {
        old[0] = index[0] + static_cast<index_t>(shift);
        return is_below(old[0], end);
    }
    /// A run-time end is the old length, which the vector promise covers, unless this is a slice.
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t* old, index_t) {
        const index_t vector = vector_dividing<Shift>(old[0]);
        return IsSlice || is_constant<End> ? vector_dividing<End>(vector) : vector;
    }
};

template <class Lengths>
struct merge_transform {
    static constexpr index_t old_count = Lengths::size(), new_count = 1;
    Lengths parts;

    CK_TILE_HOST_DEVICE constexpr auto lengths() const {
        return make_tuple(as_index(trailing_product<0>(parts)));
    }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t* index) const {
        const auto radix = to_array<std::uint32_t>(parts);
        auto rest = static_cast<std::uint32_t>(index[0]);
        CK_TILE_UNROLL
        for (index_t i = old_count - 1; i > 0; --i) {
            old[i] = static_cast<index_t>(rest % max(radix[i], 1U));
            rest /= max(radix[i], 1U);
        }
        old[0] = static_cast<index_t>(rest);
        return true;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t* old, index_t) {
        using last = element_t<Lengths, old_count - 1>;
        const index_t vector = old[old_count - 1];
        return is_constant<last> ? vector_dividing<last>(vector) : vector;
    }
};

template <class Lengths, class Coefficients, class Dims = make_index_sequence<Lengths::size()>>
struct embed_transform;
template <class Lengths, class Coefficients, index_t... Dims>
struct embed_transform<Lengths, Coefficients, sequence<Dims...>> {
    static constexpr index_t old_count = 1, new_count = Lengths::size();
    static_assert(Coefficients::size() == new_count,
                  "ck_tile: an embed transform needs one coefficient per length");
    Lengths parts;
    Coefficients coefficients;

    CK_TILE_HOST_DEVICE constexpr Lengths lengths() const { return parts; }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t* index) const {
        // Summed in 64 bits, so that an index far outside cannot wrap to one inside.
        const long_index_t sum =
            ((index[Dims] * static_cast<long_index_t>(coefficients[number<Dims>{}])) + ... + 0);
        old[0] = static_cast<index_t>(sum);
        return sum == old[0];
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t* old, index_t dim) {
        index_t vector = old[0];
        ((vector = Dims != dim ? vector_dividing<element_t<Coefficients, Dims>>(vector)
                   : std::is_same_v<element_t<Coefficients, Dims>, number<1>>
                       ? vector_dividing<element_t<Lengths, Dims>>(vector)
                       : 1),
         ...);
        return vector;
    }
};

template <class Lengths>
struct unmerge_transform {
    static constexpr index_t old_count = 1, new_count = Lengths::size();
    Lengths parts;

    CK_TILE_HOST_DEVICE constexpr Lengths lengths() const { return parts; }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t* index) const {
        const auto radix = to_array<std::uint32_t>(parts);
        std::uint32_t sum = 0;
        CK_TILE_UNROLL
        for (index_t i = 0; i < new_count; ++i) sum = sum * radix[i] + index[i];
        old[0] = static_cast<index_t>(sum);
        return true;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t* old, index_t dim) {
        return dim == new_count - 1 ? vector_dividing<element_t<Lengths, new_count - 1>>(old[0])
                                    : 1;
    }
};

template <class Index>
struct freeze_transform {
    static constexpr index_t old_count = 1, new_count = 0;
    Index frozen;

    CK_TILE_HOST_DEVICE constexpr tuple<> lengths() const { return {}; }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t*) const {
        old[0] = frozen;
        return true;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t*, index_t) {
        return 1;
    }
};

template <class Lengths>
struct replicate_transform {
    static constexpr index_t old_count = 0, new_count = Lengths::size();
    Lengths parts;

    CK_TILE_HOST_DEVICE constexpr Lengths lengths() const { return parts; }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t*, const index_t*) const { return true; }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t*, index_t) {
        return 1;
    }
};

template <class Lengths>
struct xor_transform {
    static constexpr index_t old_count = 2, new_count = 2;
    static_assert(Lengths::size() == 2, "ck_tile: an xor transform takes two lengths");
    Lengths parts;

    CK_TILE_HOST_DEVICE constexpr Lengths lengths() const { return parts; }
    CK_TILE_HOST_DEVICE constexpr bool apply(index_t* old, const index_t* index) const {
        const auto columns = max(static_cast<std::uint32_t>(parts[number<1>{}]), 1U);
        old[0] = index[0];
        old[1] = index[1] ^ static_cast<index_t>(index[0] % columns);
        return true;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(const index_t*, index_t) {
        return 1;
    }
};

template <bool IsSlice, class Unit, class Length, class Shift, class End>
CK_TILE_HOST_DEVICE constexpr auto make_shift_transform(Length length, Shift shift, End end) {
    return shift_transform<decltype(as_index(length)), decltype(as_index(shift)),
                           decltype(as_index(end)), Unit, IsSlice>{as_index(length),
                                                                   as_index(shift), as_index(end)};
}

} // namespace detail

/// `left` elements of padding before `length` real ones, and `right` after.
template <class Length, class Left, class Right>
CK_TILE_HOST_DEVICE constexpr auto make_pad_transform(Length length, Left left, Right right) {
    return detail::make_shift_transform<false, Right>(length + left + right,
                                                      number<0>{} - detail::as_index(left), length);
}

/// Padding before `length` real elements.
template <class Length, class Left>
CK_TILE_HOST_DEVICE constexpr auto make_left_pad_transform(Length length, Left left) {
    return make_pad_transform(length, left, number<0>{});
}

/// Padding after `length` real elements.
template <class Length, class Right>
CK_TILE_HOST_DEVICE constexpr auto make_right_pad_transform(Length length, Right right) {
    return make_pad_transform(length, number<0>{}, right);
}

/// Keeps a dimension as it is.
template <class Length>
CK_TILE_HOST_DEVICE constexpr auto make_pass_through_transform(Length length) {
    return make_pad_transform(length, number<0>{}, number<0>{});
}

/// The indices from `begin` up to `end` of a dimension. Those past its length are padding.
template <class Length, class Begin, class End>
CK_TILE_HOST_DEVICE constexpr auto make_slice_transform(Length /*length*/, Begin begin, End end) {
    return detail::make_shift_transform<true, number<0>>(end - begin, begin, end);
}

/// Several old dimensions, slowest first, become one.
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_merge_transform(const Lengths& lengths) {
    return detail::merge_transform<decltype(detail::to_tuple(lengths))>{detail::to_tuple(lengths)};
}

/// The same: constant lengths divide by shifts or multiplications anyway.
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_merge_transform_v3_division_mod(const Lengths& lengths) {
    return make_merge_transform(lengths);
}

/// One old dimension becomes several, slowest first.
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_unmerge_transform(const Lengths& lengths) {
    return detail::unmerge_transform<decltype(detail::to_tuple(lengths))>{
        detail::to_tuple(lengths)};
}

/// The old index is the sum of each new one times its coefficient.
template <class Lengths, class Coefficients>
CK_TILE_HOST_DEVICE constexpr auto make_embed_transform(const Lengths& lengths,
                                                        const Coefficients& coefficients) {
    return detail::embed_transform<decltype(detail::to_tuple(lengths)),
                                   decltype(detail::to_tuple(coefficients))>{
        detail::to_tuple(lengths), detail::to_tuple(coefficients)};
}

/// An old dimension stays at `index`, and gives no new one.
template <class Index>
CK_TILE_HOST_DEVICE constexpr auto make_freeze_transform(Index index) {
    return detail::freeze_transform<Index>{index};
}

/// New dimensions along which the element stays the same.
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_replicate_transform(const Lengths& lengths) {
    return detail::replicate_transform<decltype(detail::to_tuple(lengths))>{
        detail::to_tuple(lengths)};
}

/// (row, column) reads the old (row, column XOR (row mod columns)).
template <class Lengths>
CK_TILE_HOST_DEVICE constexpr auto make_xor_transform(const Lengths& lengths) {
    return detail::xor_transform<decltype(detail::to_tuple(lengths))>{detail::to_tuple(lengths)};
}

} // namespace ck_tile
