// Division by a number that the host knows before the launch.
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

namespace ck_tile {

/// A positive number by which a kernel divides in three instructions, where a GPU otherwise takes
/// over twenty. Making one takes a long division, so leave that to the host.
class fast_divisor {
public:
    fast_divisor() = default;
    CK_TILE_HOST_DEVICE constexpr fast_divisor(index_t value)
        : value_(value), shift_(0), multiplier_(0) {
        while (std::uint32_t{1} << shift_ < static_cast<std::uint32_t>(value)) ++shift_;
        multiplier_ =
            static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift_)) + value - 1) / value);
    }

    CK_TILE_HOST_DEVICE constexpr operator index_t() const { return value_; }

    /// `dividend` must not be negative.
    CK_TILE_HOST_DEVICE constexpr index_t divide(index_t dividend) const {
        const std::uint32_t doubled = 2 * static_cast<std::uint32_t>(dividend);
        const auto high = static_cast<std::uint32_t>(std::uint64_t{doubled} * multiplier_ >> 32);
        return static_cast<index_t>(high >> shift_);
    }

private:
    index_t value_;
    std::uint32_t shift_, multiplier_;
};

} // namespace ck_tile
