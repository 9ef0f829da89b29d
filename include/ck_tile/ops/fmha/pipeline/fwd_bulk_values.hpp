// How V reaches wgmma when the copy engine fetches it.
#pragma once

#include "ck_tile/core/tensor/stage_ring.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile::detail::fmha {

/// The copy engine knows where a tensor ends but not where a sequence does, and a probability of 0
/// does not cancel a NaN. So a warpgroup clears the rows from `first` on, and meets at `barrier`.
template <class View>
CK_TILE_DEVICE void clear_rows_from(const View& tile, index_t first, group_barrier barrier) {
    using T = typename View::DataType;
    using lengths = typename View::descriptor_type::lengths;
    using strip = distribution_of<plan_copy(16, lengths::at(1), 1, 16 / sizeof(T), 32, 4)>;
    CK_TILE_NO_UNROLL
    for (index_t row = first; row < lengths::at(0); row += 16)
        store_tile(make_tile_window(tile, {row, 0}, strip{}),
                   static_distributed_tensor<T, strip>{});
    publish_lds_writes();
    barrier.arrive_and_wait();
}

// wgmma reads 8-bit operands only with k contiguous, so V must be turned. And a lane's scores are
// keys 2c, 2c + 1, 2c + 8 and 2c + 9 of each 16, where an operand's are 4c to 4c + 3. The
// transposing read happens to deal V's keys in the scores' order, so both are renumbered and
// neither is shuffled.

template <index_t KeyDim, register_tile Tile>
CK_TILE_DEVICE auto with_keys_renumbered(const Tile& tile) {
    constexpr digit_list order = make_digits(digit{KeyDim, 2, 1}, digit{KeyDim, 2, 8},
                                             digit{KeyDim, 2, 2}, digit{KeyDim, 2, 4});
    constexpr digit_map map = Tile::distribution::map();
    using renumbered = distribution_of<digit_map{2, relabelled(map.slots, KeyDim, order),
                                                 relabelled(map.lanes, KeyDim, order), map.warps}>;
    return static_distributed_tensor<typename Tile::DataType, renumbered>{tile.slots};
}

/// One warpgroup turns an 8-bit [key, column] tile into [column, renumbered key].
template <class To, class From>
CK_TILE_DEVICE void turn_values(const To& to, const From& from) {
    using T = typename From::DataType;
    constexpr index_t keys = From::descriptor_type::lengths::at(0);
    constexpr index_t columns = From::descriptor_type::lengths::at(1);
    constexpr index_t strip = 32, key_warps = min(keys / 32, 4);
    static_assert(keys == 32 * key_warps && key_warps == 4,
                  "ck_tile: fp8 attention steps by 128 keys");
    constexpr digit_list warps = make_digits(digit{0, key_warps, 32});
    // The read moves pairs of columns as 16-bit elements.
    using pairs =
        distribution_of<digit_map{2, make_digits(digit{0, 2, 1}, digit{0, 4, 8}, digit{1, 2, 8}),
                                  make_digits(digit{0, 4, 2}, digit{1, 8, 1}), warps}>;
    using read = distribution_of<digit_map{
        2, make_digits(digit{1, 2, 1}, digit{0, 2, 1}, digit{0, 4, 8}, digit{1, 2, 16}),
        make_digits(digit{0, 4, 2}, digit{1, 8, 2}), warps}>;
    using written = distribution_of<digit_map{
        2, make_digits(digit{0, 4, 1}, digit{1, 2, 1}, digit{0, 2, 16}, digit{1, 2, 16}),
        make_digits(digit{0, 4, 4}, digit{1, 8, 2}), warps}>;
    const auto wide =
        make_lds_view<uint16_t, make_lds_layout(keys, columns / 2, 2)>(from.buffer.data);
    CK_TILE_UNROLL
    for (index_t i = 0; i < columns / strip; ++i) {
        const auto part = bit_cast<static_distributed_tensor<T, read>>(
            load_tile(subtile<keys, strip / 2>(wide, 0, i), pairs{}));
        store_tile(subtile<strip, keys>(to, i, 0),
                   transposed(convert_layout<written>(with_keys_renumbered<0>(part))));
    }
}

} // namespace ck_tile::detail::fmha
