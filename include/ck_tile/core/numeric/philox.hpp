// Philox 4x32, the counter-based generator of Salmon, Moraes, Dror and Shaw (SC11).
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

namespace ck_tile {

/// 128 bits: a Philox counter, or its random image.
struct philox_block {
    std::uint32_t word[4];

    CK_TILE_HOST_DEVICE constexpr std::uint32_t operator[](int i) const { return word[i]; }
};

/// The 128 random bits of `counter` under `key`, whose low half is the first key word.
/// Seven rounds pass BigCrush; ten are the customary margin, and what PyTorch uses.
template <int Rounds = 10>
CK_TILE_HOST_DEVICE constexpr philox_block philox4x32(philox_block counter, std::uint64_t key) {
    using std::uint32_t, std::uint64_t;
    auto key0 = static_cast<uint32_t>(key);
    auto key1 = static_cast<uint32_t>(key >> 32);
    CK_TILE_UNROLL
    for (int round = 0; round < Rounds; ++round) {
        // Both halves of each product are used: as 64-bit products they are one wide multiply.
        const uint64_t first = uint64_t{0xD2511F53} * counter[0];
        const uint64_t second = uint64_t{0xCD9E8D57} * counter[2];
        counter = {
            {static_cast<uint32_t>(second >> 32) ^ counter[1] ^ key0, static_cast<uint32_t>(second),
             static_cast<uint32_t>(first >> 32) ^ counter[3] ^ key1, static_cast<uint32_t>(first)}};
        key0 += 0x9E3779B9;
        key1 += 0xBB67AE85;
    }
    return counter;
}

} // namespace ck_tile
