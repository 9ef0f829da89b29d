// The six lists in which a distribution is written down, and their translation to and from digits.
#pragma once

#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile {

/// Says which thread holds which element of a tile in which register.
///   Rs       replication factors: threads that differ only in them hold copies
///   Hs       for each tile dimension, its factors, slowest first
///   PMajor, PMinor   for the warp id and the lane id (or the lane id alone), the factors it counts
///   YMajor, YMinor   the factors that the register slot counts
/// A (major, minor) pair names a factor: major 0 is `Rs` and major k is dimension k - 1. Every list
/// starts with its slowest digit.
template <class Rs, class Hs, class PMajor, class PMinor, class YMajor, class YMinor>
struct tile_distribution_encoding {
    using RsLengths = Rs;
    using HsLengthss = Hs;
    using Ps2RHssMajor = PMajor;
    using Ps2RHssMinor = PMinor;
    using Ys2RHsMajor = YMajor;
    using Ys2RHsMinor = YMinor;
    static constexpr index_t NDimX = Hs::size(), NDimP = PMajor::size(), NDimY = YMajor::size(),
                             NDimR = Rs::size();
};

namespace detail {

struct index_list {
    index_t items[16] = {};
    index_t count = 0;

    CK_TILE_HOST_DEVICE constexpr void push(index_t next) { items[count++] = next; }
};

/// The factors that one number counts.
struct claim_list {
    index_list major, minor;
};

enum class encoding_fault {
    none,
    malformed,
    no_such_factor,
    unclaimed,
    claimed_twice,
    copy_in_slot
};

/// An encoding as values.
struct encoding_lists {
    index_t rank = 0, thread_count = 0;
    index_list factors[max_tile_rank + 1]; ///< By major.
    claim_list threads[2];                 ///< The last one is the lane's.
    claim_list slots;
    bool is_well_formed = true;

    CK_TILE_HOST_DEVICE constexpr encoding_fault fault() const {
        if (!is_well_formed) return encoding_fault::malformed;
        index_list claims[max_tile_rank + 1];
        for (index_t number = 0; number <= thread_count; ++number) {
            const claim_list& list = number < thread_count ? threads[number] : slots;
            if (list.major.count != list.minor.count) return encoding_fault::malformed;
            for (index_t i = 0; i < list.major.count; ++i) {
                const index_t major = list.major.items[i], minor = list.minor.items[i];
                if (major < 0 || major > rank || minor < 0 || minor >= factors[major].count)
                    return encoding_fault::no_such_factor;
                if (major == 0 && number == thread_count) return encoding_fault::copy_in_slot;
                if (++claims[major].items[minor] > 1) return encoding_fault::claimed_twice;
            }
        }
        for (index_t major = 0; major <= rank; ++major) {
            for (index_t minor = 0; minor < factors[major].count; ++minor) {
                const index_t length = factors[major].items[minor];
                if (length < 1) return encoding_fault::malformed;
                if (length > 1 && claims[major].items[minor] == 0) return encoding_fault::unclaimed;
            }
        }
        return encoding_fault::none;
    }

    CK_TILE_HOST_DEVICE constexpr digit_list digits(const claim_list& list) const {
        digit_list result;
        for (index_t i = list.major.count - 1; i >= 0; --i) {
            const index_list& among = factors[list.major.items[i]];
            digit next{list.major.items[i] - 1, among.items[list.minor.items[i]], 1};
            for (index_t faster = list.minor.items[i] + 1; faster < among.count; ++faster)
                next.stride *= among.items[faster];
            result.push(next);
        }
        return result;
    }

    /// Stands in for a faulty encoding, so that its error is not followed by others.
    CK_TILE_HOST_DEVICE constexpr digit_map stand_in(index_t warp_size) const {
        digit_map map{rank, {}, make_digits(digit{replicated, warp_size}), {}};
        for (index_t dim = 0; dim < rank; ++dim) {
            index_t length = 1;
            for (index_t i = 0; i < factors[dim + 1].count; ++i)
                length *= factors[dim + 1].items[i];
            map.warps.push({dim, max(length, 1), 1});
        }
        return map;
    }

    /// Of an encoding without a fault.
    CK_TILE_HOST_DEVICE constexpr digit_map map() const {
        return {rank, digits(slots),
                thread_count > 0 ? digits(threads[thread_count - 1]) : digit_list{},
                thread_count > 1 ? digits(threads[0]) : digit_list{}};
    }
};

template <index_t... Values>
CK_TILE_HOST_DEVICE constexpr index_list list_of(sequence<Values...>) {
    index_list list;
    (list.push(Values), ...);
    return list;
}

template <class Rs, class... Hs, class... PMajor, class... PMinor, class YMajor, class YMinor>
CK_TILE_HOST_DEVICE constexpr encoding_lists
lists_of(tile_distribution_encoding<Rs, tuple<Hs...>, tuple<PMajor...>, tuple<PMinor...>, YMajor,
                                    YMinor>) {
    encoding_lists lists;
    if constexpr (sizeof...(Hs) > max_tile_rank || sizeof...(PMajor) > 2 ||
                  sizeof...(PMajor) != sizeof...(PMinor)) {
        lists.is_well_formed = false;
    } else {
        lists.factors[0] = list_of(Rs{});
        ((lists.factors[++lists.rank] = list_of(Hs{})), ...);
        ((lists.threads[lists.thread_count++] = {list_of(PMajor{}), list_of(PMinor{})}), ...);
        lists.slots = {list_of(YMajor{}), list_of(YMinor{})};
    }
    return lists;
}

/// The shortest encoding of a map.
CK_TILE_HOST_DEVICE constexpr encoding_lists lists_of(const digit_map& any) {
    const digit_map map = any.normalised();
    encoding_lists lists;
    lists.rank = map.rank;
    digit_list sorted[max_tile_rank];
    for (index_t dim = 0; dim < map.rank; ++dim) {
        sorted[dim] =
            map.slots.along(dim).push(map.lanes.along(dim)).push(map.warps.along(dim)).along(dim);
        for (index_t i = sorted[dim].count - 1; i >= 0; --i)
            lists.factors[dim + 1].push(sorted[dim].items[i].length);
    }
    const auto claim = [&](const digit_list& digits) {
        claim_list list;
        for (index_t i = digits.count - 1; i >= 0; --i) {
            const digit& each = digits.items[i];
            index_t minor = 0;
            if (each.dim < 0) {
                minor = lists.factors[0].count;
                lists.factors[0].push(each.length);
            } else {
                for (const digit& other : sorted[each.dim]) minor += other.stride > each.stride;
            }
            list.major.push(each.dim + 1);
            list.minor.push(minor);
        }
        return list;
    };
    if (map.warps.count > 0) lists.threads[lists.thread_count++] = claim(map.warps);
    lists.threads[lists.thread_count++] = claim(map.lanes);
    lists.slots = claim(map.slots);
    return lists;
}

/// `inner`'s factors become the faster ones of each list of `outer`.
CK_TILE_HOST_DEVICE constexpr encoding_lists embedded(const encoding_lists& outer,
                                                      const encoding_lists& inner) {
    encoding_lists lists = outer;
    const auto append = [&](claim_list& to, const claim_list& from) {
        for (index_t i = 0; i < from.major.count; ++i) {
            to.major.push(from.major.items[i]);
            to.minor.push(from.minor.items[i] + outer.factors[from.major.items[i]].count);
        }
    };
    for (index_t major = 0; major <= inner.rank; ++major)
        for (index_t i = 0; i < inner.factors[major].count; ++i)
            lists.factors[major].push(inner.factors[major].items[i]);
    for (index_t i = 0; i < inner.thread_count; ++i)
        append(lists.threads[lists.thread_count++], inner.threads[i]);
    append(lists.slots, inner.slots);
    return lists;
}

/// The lists in a row: factors, then the threads' majors and minors, then the slots'.
template <auto Lists>
struct encoding_rows {
    static constexpr index_t rank = Lists.rank, thread_count = Lists.thread_count;
    static constexpr index_t majors = max_tile_rank + 1, minors = majors + 2, slots = minors + 2;

    CK_TILE_HOST_DEVICE static constexpr index_list row(index_t which) {
        constexpr encoding_lists lists = Lists;
        if (which < majors) return lists.factors[which];
        if (which < minors) return lists.threads[which - majors].major;
        if (which < slots) return lists.threads[which - minors].minor;
        return which == slots ? lists.slots.major : lists.slots.minor;
    }
};

template <class Rows, index_t Row, class Positions = make_index_sequence<Rows::row(Row).count>>
struct sequence_for;
template <class Rows, index_t Row, index_t... Positions>
struct sequence_for<Rows, Row, sequence<Positions...>> {
    using type = sequence<Rows::row(Row).items[Positions]...>;
};

template <class Rows, class Dims = make_index_sequence<Rows::rank>,
          class Threads = make_index_sequence<Rows::thread_count>>
struct encoding_for;
template <class Rows, index_t... Dims, index_t... Threads>
struct encoding_for<Rows, sequence<Dims...>, sequence<Threads...>> {
    using type = tile_distribution_encoding<
        typename sequence_for<Rows, 0>::type, tuple<typename sequence_for<Rows, Dims + 1>::type...>,
        tuple<typename sequence_for<Rows, Rows::majors + Threads>::type...>,
        tuple<typename sequence_for<Rows, Rows::minors + Threads>::type...>,
        typename sequence_for<Rows, Rows::slots>::type,
        typename sequence_for<Rows, Rows::slots + 1>::type>;
};

template <auto Lists>
using encoding_from = typename encoding_for<encoding_rows<Lists>>::type;

/// Nests a warp's encoding inside one whose P counts warps and whose Y counts repeats.
template <class Outer, class Inner>
CK_TILE_HOST_DEVICE constexpr auto make_embed_tile_distribution_encoding(Outer, Inner) {
    constexpr bool encodings_nest =
        Outer::NDimX == Inner::NDimX && Outer::NDimP + Inner::NDimP <= 2;
    static_assert(encodings_nest, "ck_tile: embedded encodings need the same number of tile "
                                  "dimensions, and at most two P coordinates between them");
    if constexpr (encodings_nest)
        return encoding_from<embedded(lists_of(Outer{}), lists_of(Inner{}))>{};
}

/// The encoding of a tile's reduction along `Dims`.
template <class Encoding, index_t... Dims>
CK_TILE_HOST_DEVICE constexpr auto make_reduce_tile_distribution_encoding(Encoding,
                                                                          sequence<Dims...>) {
    return encoding_from<lists_of(reduce_map<Dims...>(lists_of(Encoding{}).map()))>{};
}

} // namespace detail
} // namespace ck_tile
