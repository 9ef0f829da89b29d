// Descriptors and views seen through transforms.
#pragma once

#include "ck_tile/core/tensor/tensor_view.hpp"
#include "ck_tile/core/tensor/transforms.hpp"

namespace ck_tile {
namespace detail {

/// Which of `Lists` names `dim`, and where.
struct dim_place {
    index_t list = -1, position = -1, mentions = 0;
};

template <class... Lists>
CK_TILE_HOST_DEVICE constexpr dim_place find_dim(index_t dim) {
    dim_place found;
    index_t list = 0;
    const auto search = [&](auto dims) {
        for (index_t i = 0; i < dims.size(); ++i)
            if (dims.at(i) == dim) found = {list, i, found.mentions + 1};
        ++list;
    };
    (search(Lists{}), ...);
    return found;
}

template <class... Lists>
CK_TILE_HOST_DEVICE constexpr bool names_each_dim_once(index_t rank) {
    for (index_t dim = 0; dim < rank; ++dim)
        if (find_dim<Lists...>(dim).mentions != 1) return false;
    return (Lists::size() + ... + 0) == rank;
}

template <class Transform>
inline constexpr bool keeps_index = false;
template <class Length, class End, class Unit, bool IsSlice>
inline constexpr bool keeps_index<shift_transform<Length, number<0>, End, Unit, IsSlice>> = true;

/// The longest vectors along `dim` that also divide its length. Padding on the right can leave a
/// part of one at the end, which is harmless until a merge puts the next row behind it.
template <class Descriptor>
CK_TILE_HOST_DEVICE constexpr index_t whole_vector_length(index_t dim) {
    if constexpr (requires { Descriptor::whole_vector_length(dim); })
        return Descriptor::whole_vector_length(dim);
    else
        return Descriptor::vector_length(dim);
}

} // namespace detail

/// Made by `transform_tensor_descriptor`.
template <class Base, class Transforms, class OldDims, class NewDims>
struct transformed_descriptor;

template <class Base, class... Transforms, class... OldDims, class... NewDims>
struct transformed_descriptor<Base, tuple<Transforms...>, tuple<OldDims...>, tuple<NewDims...>> {
    static constexpr index_t rank = (NewDims::size() + ... + 0);
    /// Dimensions are only reordered, or padded or cut at their ends.
    static constexpr bool stays_strided =
        detail::strided<Base> && (detail::keeps_index<Transforms> && ...);

    Base base;
    tuple<Transforms...> transforms;

    CK_TILE_HOST_DEVICE static constexpr index_t get_num_of_dimension() { return rank; }
    template <index_t Dim>
    CK_TILE_HOST_DEVICE constexpr auto get_length(number<Dim>) const {
        constexpr detail::dim_place place = detail::find_dim<NewDims...>(Dim);
        return transforms[number<place.list>{}].lengths()[number<place.position>{}];
    }
    CK_TILE_HOST_DEVICE constexpr auto get_lengths() const {
        return generate_tuple([this](auto dim) { return this->get_length(dim); }, number<rank>{});
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t get_element_space_size() const {
        return base.get_element_space_size();
    }

    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(index_t dim) {
        return vector_along<false>(dim);
    }
    CK_TILE_HOST_DEVICE static constexpr index_t whole_vector_length(index_t dim) {
        return vector_along<true>(dim);
    }

    CK_TILE_HOST_DEVICE constexpr long_index_t
    calculate_offset(const multi_index<rank>& index) const {
        multi_index<Base::rank> old{};
        lower(old, index, positions{});
        return base.calculate_offset(old);
    }

    CK_TILE_HOST_DEVICE constexpr bool contains(const multi_index<rank>& index) const {
        multi_index<Base::rank> old{};
        const auto lengths = detail::to_array<index_t>(get_lengths());
        bool inside = true;
        if constexpr (!stays_strided) {
            inside = lower(old, index, positions{});
            inside &= base.contains(old);
        }
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < rank; ++dim) {
            if constexpr (stays_strided)
                inside &= detail::is_below(index[dim], extent(dim));
            else
                inside &= detail::is_below(index[dim], lengths[dim]);
        }
        return inside;
    }

    CK_TILE_HOST_DEVICE constexpr long_index_t stride(index_t dim) const
        requires stays_strided
    {
        multi_index<rank> old{};
        ((old[NewDims::at(0)] = OldDims::at(0)), ...);
        return base.stride(old[dim]);
    }
    CK_TILE_HOST_DEVICE constexpr index_t extent(index_t dim) const
        requires stays_strided
    {
        return extents(positions{})[dim];
    }

private:
    using positions = make_index_sequence<sizeof...(Transforms)>;

    template <bool Whole>
    CK_TILE_HOST_DEVICE static constexpr index_t vector_along(index_t dim) {
        const detail::dim_place place = detail::find_dim<NewDims...>(dim);
        const index_t through_each[] = {
            vector_through<Whole, Transforms>(OldDims{}, place.position)...};
        return through_each[place.list];
    }

    template <bool Whole, class Transform, index_t... Old>
    CK_TILE_HOST_DEVICE static constexpr index_t vector_through(sequence<Old...>,
                                                                index_t position) {
        constexpr bool needs_whole = Whole || sizeof...(Old) > 1;
        const index_t old[] = {
            (needs_whole ? detail::whole_vector_length<Base>(Old) : Base::vector_length(Old))...,
            1};
        const index_t vector = Transform::vector_length(old, position);
        if constexpr (Whole && requires { typename Transform::length_unit; })
            return detail::vector_dividing<typename Transform::length_unit>(vector);
        else
            return vector;
    }

    template <class Transform, index_t... Old, index_t... New>
    CK_TILE_HOST_DEVICE static constexpr bool
    apply(const Transform& transform, multi_index<Base::rank>& old, sequence<Old...>,
          const multi_index<rank>& index, sequence<New...>) {
        const index_t given[] = {index[New]..., 0};
        index_t found[sizeof...(Old) + 1] = {};
        const bool inside = transform.apply(found, given);
        [[maybe_unused]] index_t next = 0;
        ((old[Old] = found[next++]), ...);
        return inside;
    }

    template <index_t... Positions>
    CK_TILE_HOST_DEVICE constexpr bool lower(multi_index<Base::rank>& old,
                                             const multi_index<rank>& index,
                                             sequence<Positions...>) const {
        bool inside = true;
        ((inside &= apply(transforms[number<Positions>{}], old, OldDims{}, index, NewDims{})), ...);
        return inside;
    }

    template <index_t... Positions>
    CK_TILE_HOST_DEVICE constexpr multi_index<rank> extents(sequence<Positions...>) const {
        multi_index<rank> result{};
        ((result[NewDims::at(0)] = max<index_t>(
              min<index_t>(transforms[number<Positions>{}].end, base.extent(OldDims::at(0))), 0)),
         ...);
        return result;
    }
};

/// Transform `i` consumes the old dimensions in sequence `i` of `OldDims`, and yields the new ones
/// in sequence `i` of `NewDims`.
template <class Descriptor, class... Transforms, class... OldDims, class... NewDims>
CK_TILE_HOST_DEVICE constexpr auto
transform_tensor_descriptor(const Descriptor& descriptor, const tuple<Transforms...>& transforms,
                            tuple<OldDims...>, tuple<NewDims...>) {
    constexpr bool lists_match_transforms =
        std::is_same_v<sequence<Transforms::old_count...>, sequence<OldDims::size()...>> &&
        std::is_same_v<sequence<Transforms::new_count...>, sequence<NewDims::size()...>>;
    static_assert(lists_match_transforms,
                  "ck_tile: each transform needs one sequence of as many old "
                  "dimensions as it takes, and one of as many new as it gives");
    constexpr bool each_dimension_once =
        detail::names_each_dim_once<OldDims...>(Descriptor::rank) &&
        detail::names_each_dim_once<NewDims...>((NewDims::size() + ... + 0));
    static_assert(each_dimension_once || !lists_match_transforms,
                  "ck_tile: the transforms must name each old and each new dimension exactly once");
    return transformed_descriptor<Descriptor, tuple<Transforms...>, tuple<OldDims...>,
                                  tuple<NewDims...>>{descriptor, transforms};
}

/// The same memory through `transform_tensor_descriptor`.
template <detail::any_view View, class Transforms, class OldDims, class NewDims>
CK_TILE_HOST_DEVICE constexpr auto transform_tensor_view(const View& view,
                                                         const Transforms& transforms,
                                                         OldDims old_dims, NewDims new_dims) {
    return view.with_descriptor(
        transform_tensor_descriptor(view.descriptor, transforms, old_dims, new_dims));
}

/// Rounds each flagged dimension up to a multiple of its tile length. Padding, like anything else
/// outside a view, reads as zero and drops writes.
template <detail::any_view View, class TileLengths, index_t... Pads>
CK_TILE_HOST_DEVICE constexpr auto
pad_tensor_view(const View& view, const TileLengths& tile_lengths, sequence<Pads...>) {
    static_assert(TileLengths::size() == View::rank && sizeof...(Pads) == View::rank,
                  "ck_tile: pad_tensor_view needs one tile length and one flag per dimension");
    const auto lengths = view.descriptor.get_lengths();
    const auto pad = [&](auto dim) {
        const auto length = detail::as_index(lengths[dim]);
        if constexpr (sequence<Pads...>::at(decltype(dim)::value) != 0) {
            const auto tile = detail::as_index(tile_lengths[dim]);
            // In 64 bits, as a length may be the largest index.
            const auto padded = integer_least_multiple(length + constant<long_index_t{0}>{}, tile);
            return detail::make_shift_transform<false, remove_cvref_t<decltype(tile)>>(
                padded, number<0>{}, length);
        } else {
            return make_pass_through_transform(length);
        }
    };
    const auto dims = generate_tuple([](auto dim) { return sequence<decltype(dim)::value>{}; },
                                     number<View::rank>{});
    return transform_tensor_view(view, generate_tuple(pad, number<View::rank>{}), dims, dims);
}

/// The descriptor of a matrix with its two dimensions swapped.
template <class... Parts>
CK_TILE_HOST_DEVICE constexpr auto transposed(const transformed_descriptor<Parts...>& matrix) {
    return transform_tensor_descriptor(
        matrix,
        make_tuple(make_pass_through_transform(matrix.get_length(number<0>{})),
                   make_pass_through_transform(matrix.get_length(number<1>{}))),
        tuple<sequence<0>, sequence<1>>{}, tuple<sequence<1>, sequence<0>>{});
}

} // namespace ck_tile
