// The dropout mask, score by score, as docs/attention.md defines it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace ck_tile::reference {

/// Philox 4x32, written apart from the kernels' so that the two can disagree.
inline std::array<std::uint32_t, 4> philox(int rounds, std::array<std::uint32_t, 4> x,
                                           std::array<std::uint32_t, 2> key) {
    for (; rounds > 0; --rounds) {
        const std::uint64_t even = 0xD2511F53ULL * x[0], odd = 0xCD9E8D57ULL * x[2];
        x = {static_cast<std::uint32_t>(odd >> 32) ^ x[1] ^ key[0], static_cast<std::uint32_t>(odd),
             static_cast<std::uint32_t>(even >> 32) ^ x[3] ^ key[1],
             static_cast<std::uint32_t>(even)};
        key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
    }
    return x;
}

/// The dropout mask of one query head of one sequence.
class DropoutMask {
public:
    DropoutMask(double probability, std::uint64_t seed, std::uint64_t offset, std::uint32_t batch,
                std::uint32_t head)
        : probability_(probability),
          stream_(philox(10, {low(offset), low(offset >> 32), batch, head},
                         {low(seed), low(seed >> 32)})) {}

    /// What the probability at this row and column is multiplied by: 0, or 1 / keep rate.
    double factor(std::uint32_t row, std::uint32_t column) const {
        if (probability_ == 0) return 1;
        const auto words = philox(7, {group(column), group(row), stream_[2], stream_[3]},
                                  {stream_[0], stream_[1]});
        const std::uint32_t byte = words[place(row)] >> (8 * place(column)) & 0xff;
        const std::uint32_t fraction = words[0] + words[1] + words[2];
        const double drawn = (byte + fraction * 0x1p-32) / 256;
        return drawn >= std::floor(probability_ * 0x1p32) * 0x1p-32 ? 1 / (1 - probability_) : 0;
    }

private:
    static std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
    static std::uint32_t group(std::uint32_t x) { return 4 * (x / 16) + x % 8 / 2; }
    static std::uint32_t place(std::uint32_t x) { return x % 2 + 2 * (x / 8 % 2); }

    double probability_;
    std::array<std::uint32_t, 4> stream_;
};

} // namespace ck_tile::reference
