// Where warps that have a `warp_ring` each still meet: to share an operand, and to join results.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/convert_layout.hpp"

namespace ck_tile {
namespace detail {

/// `block_sync_lds` where only lanes read the LDS. That needs no fence, which would be slow beside
/// direct loads in flight.
CK_TILE_DEVICE void meet_warps() {
    s_waitcnt<no_wait, no_wait, 0>();
    block_barrier();
}

} // namespace detail

/// Stores the block's `tile` to LDS, where every warp can then read all of it.
template <detail::any_view View, register_tile Tile>
CK_TILE_DEVICE void share_among_warps(const View& view, const Tile& tile) {
    if (detail::is_first_warp_copy<typename Tile::distribution>()) store_tile(view, tile);
    detail::meet_warps();
}

/// The LDS that a warp of `Target` needs to hand over a `Result` from each lane.
template <target Target, class Result>
inline constexpr index_t warp_result_bytes =
    integer_least_multiple(index_t{sizeof(Result)}, 16) * get_warp_size<Target>();

/// Calls `join(result)` in the first of a block's `Warps`, with the same lane's `own` of each other
/// warp in turn. Each warp has `warp_result_bytes` of LDS that it no longer uses, `stride` bytes
/// after that of the warp before. Returns whether this warp is the first.
template <index_t Warps, class Result, class Join>
CK_TILE_DEVICE bool join_in_first_warp(const Result& own, char* lds, index_t stride, Join join) {
    constexpr index_t bytes = greatest_common_divisor(index_t{sizeof(Result)}, 16);
    constexpr index_t count = sizeof(Result) / bytes;
    using Vectors = array<detail::bits<bytes>, count>;
    // The lanes' vectors lie side by side, so no two meet in a bank.
    const auto address = [&](index_t warp, index_t i) {
        return lds + warp * stride +
               (i * get_warp_size<compiling_target>() + get_lane_id()) * bytes;
    };
    const index_t warp = get_uniform_warp_id();
    if (warp > 0) {
        const auto vectors = bit_cast<Vectors>(own);
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i)
            detail::store_bits<bytes, address_space_enum::lds>(address(warp, i), vectors[i]);
    }
    if constexpr (Warps > 1) detail::meet_warps();
    if (warp > 0) return false;
    CK_TILE_NO_UNROLL
    for (index_t other = 1; other < Warps; ++other) {
        Vectors vectors;
        CK_TILE_UNROLL
        for (index_t i = 0; i < count; ++i)
            vectors[i] = detail::load_bits<bytes, address_space_enum::lds>(address(other, i));
        join(bit_cast<Result>(vectors));
    }
    return true;
}

} // namespace ck_tile
