// Transposes 8-bit V for wgmma.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {

// wgmma reads 8-bit operands only with k contiguous, so V must be transposed. A lane's scores are
// keys 2c, 2c + 1, 2c + 8 and 2c + 9 of each 16, where an operand's are 4c to 4c + 3. The
// transposing read happens to deal V's keys in the scores' order, so both are renumbered and
// neither is shuffled.

/// A [row, key] tile of scores with its keys so renumbered.
template <register_tile Tile>
CK_TILE_DEVICE auto with_keys_renumbered(const Tile& scores) {
    using namespace detail;
    constexpr digit_list order =
        make_digits(digit{1, 2, 1}, digit{1, 2, 8}, digit{1, 2, 2}, digit{1, 2, 4});
    constexpr digit_map map = Tile::distribution::map();
    using renumbered = distribution_of<digit_map{2, relabelled(map.slots, 1, order),
                                                 relabelled(map.lanes, 1, order), map.warps}>;
    return static_distributed_tensor<typename Tile::DataType, renumbered>{scores.slots};
}

/// The four warps of a warpgroup transpose an 8-bit [key, column] tile into [column, renumbered
/// key], which is the `part`-th of that size in `to`. It reads pairs of columns and writes fours of
/// keys, so that no single byte is ever a value of its own.
template <class To, class From>
CK_TILE_DEVICE void transpose_values(const To& to, index_t part, const From& from) {
    using namespace detail;
    constexpr index_t keys = From::descriptor_type::lengths::at(0);
    constexpr index_t columns = From::descriptor_type::lengths::at(1);
    // A warp takes 32 keys by 32 columns at a time.
    constexpr index_t down = keys % 128 == 0 ? 4 : 2, across = 4 / down;
    constexpr index_t band = 32 * down, strip = 32 * across;
    static_assert(keys % band == 0 && columns % strip == 0,
                  "ck_tile: fp8 attention on wgmma steps by a multiple of 128 keys, or of 64 if V "
                  "has a multiple of 64 columns");
    using read =
        distribution_of<digit_map{2, make_digits(digit{0, 2, 1}, digit{0, 4, 8}, digit{1, 2, 8}),
                                  make_digits(digit{0, 4, 2}, digit{1, 8, 1}),
                                  make_digits(digit{0, down, 32}, digit{1, across, 16})}>;
    using written =
        distribution_of<digit_map{2, make_digits(digit{0, 2, 1}, digit{1, 2, 4}, digit{0, 2, 16}),
                                  make_digits(digit{1, 4, 1}, digit{0, 8, 2}),
                                  make_digits(digit{1, down, 8}, digit{0, across, 32})}>;
    const auto pairs = aligned_to_banks(
        make_lds_view<uint16_t, make_lds_layout(keys, columns / 2, 2)>(from.buffer.data));
    const auto fours = make_lds_view<uint32_t, make_lds_layout(columns, keys / 4, 4)>(
        to.buffer.data + part * columns * keys);
    CK_TILE_UNROLL
    for (index_t piece = 0; piece < keys / band * (columns / strip); ++piece) {
        const index_t i = piece % (columns / strip), j = piece / (columns / strip);
        const auto loaded = load_tile(subtile<band, strip / 2>(pairs, j, i), read{});
        static_distributed_tensor<uint32_t, written> moved;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < moved.slot_count; ++slot) {
            // Two words hold a pair of columns for four keys.
            const index_t column = slot % 2, picks[] = {column, column + 2, column + 4, column + 6};
            const uint16_t* const words = &loaded.slots[slot / 2 * 4];
            moved.slots[slot] =
                permute_bytes(pack<uint32_t>(words), pack<uint32_t>(words + 2), picks);
        }
        store_tile(subtile<strip, band / 4>(fours, i, j), moved);
    }
}

} // namespace ck_tile
