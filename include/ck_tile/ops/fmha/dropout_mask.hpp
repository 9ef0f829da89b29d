// The dropout mask as a function of seed, offset, batch, head, row and column. Plain C++.
#pragma once

#include "ck_tile/core/numeric/philox.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile {

/// The dropout mask of one query head of one sequence, for host and device code.
///
/// One Philox call gives a byte to each of 16 scores: those whose rows, and whose columns, differ
/// in bits 0 and 3 alone. Every matrix instruction keeps such a group within a few lanes. A byte
/// resolves only 256ths, so each group rounds the probability up or down at random, without bias.
class FmhaDropoutMask {
public:
    /// `threshold` is `FmhaDropout::threshold()`.
    CK_TILE_HOST_DEVICE constexpr FmhaDropoutMask(std::uint32_t threshold, std::uint64_t seed,
                                                  std::uint64_t offset, index_t batch, index_t head)
        : threshold_(threshold),
          stream_(philox4x32<10>({{word(offset), word(offset >> 32), word(batch), word(head)}},
                                 seed)) {}

    CK_TILE_HOST_DEVICE constexpr std::uint32_t threshold() const { return threshold_; }

    /// Whether the probability at this position within the sequence is kept.
    CK_TILE_HOST_DEVICE constexpr bool keeps(index_t row, index_t column) const {
        const philox_block bytes = random_bytes(group(row), group(column));
        const std::uint32_t least = (threshold_ >> 24) + (rounds_up(bytes) ? 1 : 0);
        return (bytes[place(row)] >> 8 * place(column) & 0xff) >= least;
    }

    /// Whether a group with these `random_bytes` rounds the probability up to a whole 256th. A sum
    /// of three words is independent of any two of the four.
    CK_TILE_HOST_DEVICE constexpr bool rounds_up(const philox_block& bytes) const {
        return bytes[0] + bytes[1] + bytes[2] < threshold_ << 8;
    }

    /// The group of a row or column, and its place among the group's four.
    CK_TILE_HOST_DEVICE static constexpr index_t group(index_t x) {
        return 4 * (x >> 4) + ((x & 7) >> 1);
    }
    CK_TILE_HOST_DEVICE static constexpr index_t place(index_t x) { return (x & 1) + (x >> 2 & 2); }

    /// A word for each row of a group, with a byte for each column.
    CK_TILE_HOST_DEVICE constexpr philox_block random_bytes(index_t row_group,
                                                            index_t column_group) const {
        return philox4x32<7>({{word(column_group), word(row_group), stream_[2], stream_[3]}},
                             stream_[0] | std::uint64_t{stream_[1]} << 32);
    }

private:
    template <class Integer>
    CK_TILE_HOST_DEVICE static constexpr std::uint32_t word(Integer x) {
        return static_cast<std::uint32_t>(x);
    }

    std::uint32_t threshold_;
    philox_block stream_;
};

} // namespace ck_tile
