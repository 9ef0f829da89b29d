// Values that cross lanes. All lanes of the warp must be active.
#pragma once

#include "ck_tile/core/arch/thread.hpp"
#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {
namespace detail {

CK_TILE_DEVICE std::uint32_t word_from_lane(std::uint32_t word, index_t lane) {
#if defined(__HIP__)
    return __builtin_amdgcn_ds_bpermute(lane * 4, static_cast<int>(word));
#else
    return __shfl_sync(~0U, word, lane);
#endif
}

#if defined(__HIP__)
/// A DPP move, which the compiler can fold into the instruction that uses it.
template <index_t Control>
CK_TILE_DEVICE std::uint32_t word_by_dpp(std::uint32_t word) {
    return __builtin_amdgcn_update_dpp(0, static_cast<int>(word), Control, 0xf, 0xf, true);
}
#endif

template <index_t Mask>
CK_TILE_DEVICE std::uint32_t word_from_lane_xor(std::uint32_t word) {
#if defined(__HIP__)
    if constexpr (Mask < 4) { // quad_perm
        return word_by_dpp<Mask | (1 ^ Mask) << 2 | (2 ^ Mask) << 4 | (3 ^ Mask) << 6>(word);
    } else if constexpr (Mask < 16 && traits_of(compiling_target).has_row_dpp) { // row_xmask
        return word_by_dpp<0x160 + Mask>(word);
    } else if constexpr (Mask == 16 && traits_of(compiling_target).has_row_dpp) {
        return __builtin_amdgcn_permlanex16(word, word, 0x76543210, 0xfedcba98, false, true);
    } else if constexpr (Mask == 8) { // row_ror:8
        return word_by_dpp<0x128>(word);
    } else if constexpr (Mask < 32) {
        return __builtin_amdgcn_ds_swizzle(static_cast<int>(word), Mask << 10 | 0x1f);
    } else {
        return word_from_lane(word, get_lane_id() ^ Mask);
    }
#else
    return __shfl_xor_sync(~0U, word, Mask);
#endif
}

/// The word of lane `Lane` within this lane's row of 16.
template <index_t Lane>
CK_TILE_DEVICE std::uint32_t word_from_row_lane(std::uint32_t word) {
#if defined(__HIP__)
    return word_by_dpp<0x150 + Lane>(word);
#else
    return __shfl_sync(~0U, word, Lane, 16);
#endif
}

/// The four `picks` among the eight bytes of `low` and `high`.
CK_TILE_DEVICE std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high,
                                           const index_t (&picks)[4]) {
#if defined(__HIP__)
    return __builtin_amdgcn_perm(high, low,
                                 picks[0] | picks[1] << 8 | picks[2] << 16 | picks[3] << 24);
#else
    return __byte_perm(low, high, picks[0] | picks[1] << 4 | picks[2] << 8 | picks[3] << 12);
#endif
}

/// The word made of the `Bytes`-wide elements number `source[0]`, `source[1]`... of `words`.
template <index_t Bytes>
CK_TILE_DEVICE std::uint32_t gather_word(const std::uint32_t* words, const index_t* source) {
    const auto halves = [words](index_t low, index_t high) {
        if (low % 2 == 0 && high == low + 1) return words[low / 2];
        const index_t first = low % 2 * 2, second = 4 + high % 2 * 2;
        return permute_bytes(words[low / 2], words[high / 2],
                             {first, first + 1, second, second + 1});
    };
    if constexpr (Bytes == 2) {
        return halves(source[0], source[1]);
    } else {
        // Two results share each pair of halves, so a 4 x 4 transpose takes eight instructions.
        if (source[0] % 2 == 0 && source[1] == source[0] + 1 && source[2] % 2 == 0 &&
            source[3] == source[2] + 1)
            return halves(source[0] / 2, source[2] / 2);
        return permute_bytes(
            halves(source[0] / 2, source[1] / 2), halves(source[2] / 2, source[3] / 2),
            {source[0] % 2, 2 + source[1] % 2, 4 + source[2] % 2, 6 + source[3] % 2});
    }
}

/// Takes both by value, so that the choice is never between two addresses on the stack.
CK_TILE_DEVICE std::uint32_t choose_word(bool condition, std::uint32_t yes, std::uint32_t no) {
    return condition ? yes : no;
}

/// Of two lanes that differ in the bit `Mask`, the lower one's `second` and the upper one's `first`
/// change places.
template <index_t Mask>
CK_TILE_DEVICE void transpose_lane_pair(std::uint32_t& first, std::uint32_t& second) {
#if defined(__gfx950__)
    if constexpr (Mask == 16 || Mask == 32) {
        const auto both = Mask == 16
                              ? __builtin_amdgcn_permlane16_swap(first, second, false, false)
                              : __builtin_amdgcn_permlane32_swap(first, second, false, false);
        first = both[0];
        second = both[1];
    } else
#endif
    {
        const bool upper = (get_lane_id() & Mask) != 0;
        const std::uint32_t received = word_from_lane_xor<Mask>(choose_word(upper, first, second));
        first = choose_word(upper, received, first);
        second = choose_word(upper, second, received);
    }
}

} // namespace detail

/// The `value` of lane `lane`.
template <class T>
CK_TILE_DEVICE T warp_shuffle(T value, index_t lane) {
    return detail::map_words(
        value, [lane](std::uint32_t word) { return detail::word_from_lane(word, lane); });
}

/// The `value` of the lane `delta` above this one, wrapping round.
template <class T>
CK_TILE_DEVICE T warp_shuffle_down(T value, index_t delta) {
    return warp_shuffle(value, (get_lane_id() + delta) & (get_warp_size() - 1));
}

/// The `value` of the lane `delta` below this one, wrapping round.
template <class T>
CK_TILE_DEVICE T warp_shuffle_up(T value, index_t delta) {
    return warp_shuffle_down(value, -delta);
}

/// The `value` of the lane whose number is this one's XOR `Mask`, by the cheapest instruction.
template <index_t Mask, class T>
CK_TILE_DEVICE T warp_shuffle_xor(T value) {
    static_assert(Mask >= 0 && (Mask < get_warp_size<compiling_target>() || !is_device_pass),
                  "ck_tile: a lane mask must be smaller than the warp size");
    return detail::map_words(
        value, [](std::uint32_t word) { return detail::word_from_lane_xor<Mask>(word); });
}

/// Whether `condition` holds in any lane.
CK_TILE_DEVICE bool warp_any(bool condition) {
#if defined(__HIP__)
    return __builtin_amdgcn_ballot_w64(condition) != 0;
#else
    return __any_sync(~0U, condition) != 0;
#endif
}

/// The number of lanes in which `condition` holds.
CK_TILE_DEVICE index_t warp_count(bool condition) {
#if defined(__HIP__)
    return __builtin_popcountll(__builtin_amdgcn_ballot_w64(condition));
#else
    return __popc(__ballot_sync(~0U, condition));
#endif
}

/// What `warp_scan` gives each lane.
template <class T>
struct scanned {
    T before; ///< Over the lanes below this one.
    T total;  ///< Over all lanes.
};

/// Combines the lanes' values by an associative and commutative `operation`, which leaves a value
/// as it is beside `identity`.
template <class T, class Operation>
CK_TILE_DEVICE scanned<T> warp_scan(T value, T identity, Operation operation) {
    scanned<T> result{identity, value};
    static_for<0, get_warp_size<compiling_target>() == 64 ? 6 : 5>{}([&](auto bit) {
        constexpr index_t mask = 1 << decltype(bit)::value;
        const T other = warp_shuffle_xor<mask>(result.total);
        if ((get_lane_id() & mask) != 0) result.before = operation(other, result.before);
        result.total = operation(other, result.total);
    });
    return result;
}

namespace detail {

/// `operation`, which must commute, over the values of the two lanes that differ in the bit `Mask`.
template <index_t Mask, class T, class Operation>
CK_TILE_DEVICE T combine_lane_pair(T value, Operation operation) {
#if defined(__gfx950__)
    // A swap leaves both lanes with both values, and unlike a shuffle does not wait on LDS.
    if constexpr (sizeof(T) == 4 && (Mask == 16 || Mask == 32)) {
        const auto word = bit_cast<std::uint32_t>(value);
        const auto both = Mask == 16 ? __builtin_amdgcn_permlane16_swap(word, word, false, false)
                                     : __builtin_amdgcn_permlane32_swap(word, word, false, false);
        const std::uint32_t lower = both[0], upper = both[1];
        return operation(bit_cast<T>(lower), bit_cast<T>(upper));
    } else
#endif
        return operation(value, warp_shuffle_xor<Mask>(value));
}

} // namespace detail
} // namespace ck_tile
