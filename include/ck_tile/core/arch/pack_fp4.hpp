// Narrowing to e2m1, which gives the same bits on the host and on every target.
#pragma once

#include "ck_tile/core/numeric/microscaling.hpp"

namespace ck_tile {

/// The codes of `Count` values that are not NaN, from the lowest nibble up. They round to nearest
/// even and saturate.
template <index_t Count>
CK_TILE_HOST_DEVICE std::uint32_t pack_fp4(const float* values) {
    static_assert(Count == 2 || Count == 4 || Count == 8, "ck_tile: pack_fp4 takes 2, 4 or 8");
    std::uint32_t word = 0;
#if defined(__gfx950__)
    word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[0], values[1], 1.0F, 0);
    if constexpr (Count > 2)
        word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[2], values[3], 1.0F, 1);
    if constexpr (Count > 4) {
        word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[4], values[5], 1.0F, 2);
        word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[6], values[7], 1.0F, 3);
    }
#else
    CK_TILE_UNROLL
    for (index_t i = 0; i < Count; ++i) word |= encode_e2m1(values[i]) << 4 * i;
#endif
    return word;
}

} // namespace ck_tile
