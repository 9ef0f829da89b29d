// How warps that each took a part of a product's K add up their results.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"

namespace ck_tile {

/// Each of a block's `Warps` holds a tile of floats, of at most `Tile`'s size, and wants the sum of
/// those of its group: `GroupWarps` warps that are `Stride` apart. All warps of a group get the
/// same bits.
///
/// A barrier of the block lies between `post` and `collect`, and another before the next `post`.
/// Those of a ring will do; `meet` is one for a loop that has none there. A lane that would read
/// over `MostReads` floats reads only a share of them, at the cost of one more barrier.
template <register_tile Tile, index_t Warps, index_t GroupWarps, index_t Stride = 1,
          index_t MostReads = 32>
class partial_sums {
    static constexpr index_t lanes = Tile::distribution::lane_count;
    static constexpr index_t warp_bytes = lanes * Tile::slot_count * sizeof(float);

public:
    static constexpr index_t lds_bytes = Warps * warp_bytes;

    CK_TILE_DEVICE explicit partial_sums(char* lds) : lds_(lds), warp_(get_uniform_warp_id()) {}

    template <register_tile Part>
    CK_TILE_DEVICE void post(const Part& part) const {
        constexpr index_t bytes = vector_bytes<Part>;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Part::slot_count; slot += bytes / 4)
            detail::store_bits<bytes, address_space_enum::lds>(
                address<Part>(warp_, slot),
                detail::pack<detail::bits<bytes>>(part.slots.data + slot));
    }
    CK_TILE_DEVICE static void meet() { block_sync_lds(); }

    /// Turns the `part` that this warp posted into the sum. All the block's warps call it together.
    template <register_tile Part>
    CK_TILE_DEVICE void collect(Part& part) const {
        const index_t first = warp_ & ~((GroupWarps - 1) * Stride);
        if constexpr (GroupWarps > 2 && GroupWarps * Part::slot_count > MostReads) {
            add_up_share<Part::slot_count>(first);
            meet();
            part = read<Part>(first);
        } else {
            // Of two parts, the order does not matter.
            if constexpr (GroupWarps > 2) part = read<Part>(first);
            CK_TILE_UNROLL
            for (index_t i = 1; i < GroupWarps; ++i)
                tile_elementwise_inout(
                    [](float& sum, float other) { sum += other; }, part,
                    read<Part>(GroupWarps > 2 ? first + i * Stride : warp_ ^ Stride));
        }
    }

private:
    template <class Part>
    static constexpr index_t vector_bytes = 4 * greatest_common_divisor(+Part::slot_count, 4);

    /// The lanes' vectors lie side by side, so no two meet in a bank.
    template <class Part>
    CK_TILE_DEVICE char* address(index_t warp, index_t slot) const {
        static_assert(std::is_same_v<typename Part::DataType, float> &&
                          Part::slot_count <= Tile::slot_count &&
                          is_power_of_two(GroupWarps * Stride),
                      "ck_tile: partial_sums adds tiles of floats that are no larger than its own, "
                      "over a power of two of warps");
        return lds_ + warp * warp_bytes + slot * lanes * 4 + get_lane_id() * vector_bytes<Part>;
    }
    template <class Part>
    CK_TILE_DEVICE Part read(index_t warp) const {
        constexpr index_t bytes = vector_bytes<Part>;
        Part part;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Part::slot_count; slot += bytes / 4)
            detail::unpack(
                part.slots.data + slot,
                detail::load_bits<bytes, address_space_enum::lds>(address<Part>(warp, slot)));
        return part;
    }

    /// Each warp sums a share of all the parts, into the first.
    template <index_t Slots>
    CK_TILE_DEVICE void add_up_share(index_t first) const {
        constexpr index_t shares = greatest_common_divisor(Slots, GroupWarps),
                          count = Slots / shares;
        const index_t share = warp_ / Stride & (GroupWarps - 1);
        if (shares < GroupWarps && share >= shares) return;
        using Share = array<float, count>;
        char* const at =
            lds_ + first * warp_bytes + (share * lanes + get_lane_id()) * sizeof(Share);
        const auto load = [&](index_t i) {
            return bit_cast<Share>(detail::load_bits<sizeof(Share), address_space_enum::lds>(
                at + i * Stride * warp_bytes));
        };
        Share sums = load(0);
        static_for<1, GroupWarps>{}([&](auto i) {
            const Share terms = load(i);
            static_for<0, count>{}([&](auto j) { sums[j] += terms[j]; });
        });
        detail::store_bits<sizeof(Share), address_space_enum::lds>(
            at, bit_cast<detail::bits<sizeof(Share)>>(sums));
    }

    char* lds_;
    index_t warp_;
};

} // namespace ck_tile
