// Changing a register tile's distribution, in the cheapest way that there is.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/layout/conversion_plan.hpp"
#include "ck_tile/core/tensor/load_store.hpp"

namespace ck_tile {

/// The way that `convert_layout` takes between two distributions.
template <class From, class To>
inline constexpr layout_conversion layout_conversion_v =
    detail::plan_conversion(From::map().normalised(), To::map().normalised());

/// The scratch LDS that `convert_layout` needs for a tile of `T`: 0 unless the way is `lds`.
template <class T, class From, class To>
inline constexpr index_t conversion_scratch_bytes_v =
    layout_conversion_v<From, To> == layout_conversion::lds
        ? From::map().element_count() * static_cast<index_t>(sizeof(storage_t<T>))
        : 0;

namespace detail {

/// Elements packed densely, which is how they are selected and cross lanes.
template <class T, index_t Count>
using packed_words = array<std::uint32_t, (Count * sizeof(T) + 3) / 4>;

/// Copies `from[source[i]]` to place `i` of `to`, a word at a time where neighbours stay together.
template <index_t Run, class T, index_t Count>
CK_TILE_DEVICE void copy_slots(void* to, const T* from, const array<index_t, Count>& source) {
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Count; slot += Run) {
        // Through an integer: nvcc 13.0 compiles a direct copy of two 16-bit floats as a copy of
        // one.
        const auto run = pack<bits<Run * sizeof(T)>>(from + source[slot]);
        unpack(static_cast<char*>(to) + slot * sizeof(T), run);
    }
}

template <class T, index_t Count>
CK_TILE_HOST_DEVICE constexpr index_t word_run(const array<index_t, Count>& source) {
    constexpr index_t per_word = max<index_t>(4 / sizeof(T), 1);
    bool stay_together = Count % per_word == 0;
    for (index_t slot = 0; slot < Count; ++slot)
        stay_together &= source[slot] == source[slot - slot % per_word] + slot % per_word;
    return stay_together ? per_word : 1;
}

/// Takes `slots`, which lie as `Now`, the remaining steps to `To`.
template <digit_map Now, digit_map To, class T>
CK_TILE_DEVICE void convert_in_warp(T* result, const T* slots) {
    using enum conversion_move;
    constexpr conversion_step step =
        Now.lanes == To.lanes && Now.warps == To.warps ? conversion_step{} : plan_step(Now, To);
    constexpr digit_map part{Now.rank, step.move == done ? To.slots : step.rest, {}, {}};
    constexpr index_t count = part.slots.size();
    constexpr auto source = match_slots<count>(part, Now);
    constexpr index_t run = word_run<T>(source);
    if constexpr (step.move == done) {
        copy_slots<run>(result, slots, source);
    } else {
        const auto thread = static_cast<std::uint32_t>(get_thread_id());
        packed_words<T, count> lower{}, upper{};
        copy_slots<run>(&lower, slots, source);
        if constexpr (step.move == select) {
            CK_TILE_UNROLL
            for (index_t value = 1; value < step.length; ++value) {
                copy_slots<run>(&upper, slots + value * step.leaving, source);
                const bool is_mine =
                    static_cast<index_t>(thread / step.place % step.length) == value;
                CK_TILE_UNROLL
                for (index_t i = 0; i < lower.size(); ++i)
                    lower[i] = choose_word(is_mine, upper[i], lower[i]);
            }
        } else if constexpr (step.move == permute) {
            std::uint32_t lane = 0;
            CK_TILE_UNROLL
            for (index_t bit = 0; bit < 6; ++bit)
                if (step.sources[bit] != 0) lane |= thread / step.sources[bit] % 2 << bit;
            lower = warp_shuffle(lower, static_cast<index_t>(lane));
        } else {
            copy_slots<run>(&upper, slots + step.leaving, source);
            CK_TILE_UNROLL
            for (index_t i = 0; i < lower.size(); ++i)
                transpose_lane_pair<step.place>(lower[i], upper[i]);
        }
        T next[step.next.slots.size()];
        __builtin_memcpy(static_cast<void*>(next), &lower, count * sizeof(T));
        if constexpr (step.move == swap || step.move == gather)
            __builtin_memcpy(static_cast<void*>(next + count), &upper, count * sizeof(T));
        convert_in_warp<step.next, To>(result, next);
    }
}

/// Whether the calling warp is the first of those that hold copies of the same elements.
template <class Distribution>
CK_TILE_DEVICE bool is_first_warp_copy() {
    constexpr digit_list warps = Distribution::map().normalised().warps;
    if constexpr (warps.along(replicated).count == 0) {
        return true;
    } else {
        auto warp = static_cast<std::uint32_t>(get_warp_id());
        bool first = true;
        CK_TILE_UNROLL
        for (index_t i = 0; i < warps.count; ++i) {
            first &= warps.items[i].dim >= 0 || warp % warps.items[i].length == 0;
            warp /= warps.items[i].length;
        }
        return first;
    }
}

template <class T, class From, class To>
CK_TILE_DEVICE auto make_conversion_view(void* scratch) {
    constexpr index_t last = From::lengths::at(From::rank - 1);
    if constexpr (From::rank == 2)
        return make_lds_view<
            T, lds_layout_for<compiling_target, T, From::lengths::at(0), last, From, To>>(scratch);
    else
        return make_naive_tensor_view_packed<address_space_enum::lds>(
            static_cast<T*>(scratch), From::get_lengths(), number<last>{});
}

template <class FromLengths, class ToLengths, index_t FromWarps, index_t ToWarps>
struct require_convertible {
    static constexpr bool value = std::is_same_v<FromLengths, ToLengths> &&
                                  (FromWarps % ToWarps == 0 || ToWarps % FromWarps == 0);
    static_assert(value, "ck_tile: convert_layout needs distributions of the same shape, one of "
                         "whose warp counts divides the other");
};

template <class From, class To>
inline constexpr bool convertible =
    require_convertible<typename From::lengths, typename To::lengths, From::warp_count,
                        To::warp_count>::value;

} // namespace detail

/// `tile` with the distribution `To`, when no element has to leave its warp. All lanes must be
/// active.
template <class To, register_tile Tile>
CK_TILE_DEVICE auto convert_layout(const Tile& tile) {
    using from = typename Tile::distribution;
    static_distributed_tensor<typename Tile::DataType, std::remove_cv_t<To>> result;
    if constexpr (std::is_same_v<from, std::remove_cv_t<To>>) {
        result = tile;
    } else if constexpr (detail::convertible<from, To>) {
        constexpr bool needs_no_lds = layout_conversion_v<from, To> != layout_conversion::lds;
        static_assert(needs_no_lds, "ck_tile: this layout conversion goes through LDS; pass "
                                    "conversion_scratch_bytes_v bytes of scratch");
        if constexpr (needs_no_lds)
            detail::convert_in_warp<from::map().normalised(), To::map().normalised()>(
                result.slots.data, tile.slots.data);
    }
    return result;
}

/// `tile` with any distribution `To`. If the way is `lds`, the whole block must call this, and
/// `scratch` is `conversion_scratch_bytes_v` of LDS, aligned to 16, that no thread is still using.
/// It is free again on return. Groups of warps that have a tile each need a scratch each.
template <class To, register_tile Tile>
CK_TILE_DEVICE auto convert_layout(const Tile& tile, [[maybe_unused]] void* scratch) {
    using from = typename Tile::distribution;
    if constexpr (!detail::convertible<from, To> ||
                  layout_conversion_v<from, To> != layout_conversion::lds) {
        return convert_layout<To>(tile);
    } else {
        const auto view =
            detail::make_conversion_view<typename Tile::DataType, from, std::remove_cv_t<To>>(
                scratch);
        const bool is_first_group =
            from::warp_count >= To::warp_count || get_warp_id() % To::warp_count < from::warp_count;
        if (is_first_group && detail::is_first_warp_copy<from>()) store_tile(view, tile);
        block_sync_lds();
        const auto result = load_tile(view, To{});
        block_sync_lds();
        return result;
    }
}

} // namespace ck_tile
