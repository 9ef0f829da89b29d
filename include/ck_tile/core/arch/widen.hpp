// 8-bit floats as 16-bit ones, which hold every value exactly, four at a time.
#pragma once

#include "ck_tile/core/arch/convert.hpp"

namespace ck_tile::detail {

#if defined(__HIP_DEVICE_COMPILE__)
/// For a format that the target has no instruction for. The fields move to a half's places, and a
/// multiplication then corrects the exponent's bias, for subnormals too.
template <class T>
CK_TILE_DEVICE void widen_to_halves(half_t (&out)[4], uint32_t codes) {
    constexpr uint32_t ones = 0x01010101, signs = 0x80 * ones;
    constexpr bool is_e4m3 = numeric<T>::mantissa_bits == 3;
    const uint32_t magnitudes = codes & ~signs;
    // Each byte of `fields` becomes a half's exponent and mantissa, or for e5m2 its high byte.
    uint32_t fields = is_e4m3 ? magnitudes : codes;
    uint32_t factors = (is_fnuz_v<T> ? 0x58 : 0x5c) * ones; // The high bytes of 128 and 256.
    if constexpr (is_e4m3 && !is_fnuz_v<T>) {
        fields |= (magnitudes + ones) & signs; // Only NaN carries, into the bit that e4m3 lacks.
    } else if constexpr (!is_e4m3 && is_fnuz_v<T>) {
        // A half's largest exponent is not finite, so the upper exponents are halved as integers.
        const uint32_t steps = codes >> 4 & 0x04 * ones;
        fields -= steps;
        factors = 0x38 * ones | steps; // The high bytes of 0.5 and 1.
    }
    // From words of ones, only the selector 12 picks a zero byte. NaN's code is made that selector.
    if constexpr (is_fnuz_v<T>) fields |= ~__builtin_amdgcn_perm(~0U, ~0U, codes ^ 0x8c * ones);
    using halves = pair_of<_Float16>; // half_t may be a class.
    CK_TILE_UNROLL
    for (int i = 0; i < 4; i += 2) {
        // Bytes i and i + 1 of the first word go above those of the second.
        const auto interleaved = [i](uint32_t high, uint32_t low) {
            return __builtin_amdgcn_perm(high, low, 0x05010400 + i * ones);
        };
        auto pair = is_e4m3 ? bit_cast<halves>(
                                  bit_cast<pair_of<uint16_t>>(interleaved(codes >> 7, fields)) << 7)
                            : bit_cast<halves>(interleaved(fields, 0));
        if constexpr (is_e4m3 || is_fnuz_v<T>) pair *= bit_cast<halves>(interleaved(factors, 0));
        __builtin_memcpy(out + i, &pair, sizeof pair);
    }
}
#endif

/// One word of `widen_elements`, of which `Count` elements are wanted.
template <index_t Count, class Wide, class T>
CK_TILE_DEVICE void widen_word(Wide* out, const T* in) {
#if defined(__CUDA_ARCH__)
    // In whole words throughout, as nvcc would take the elements apart and join them again.
    if constexpr (converter<T>::exists) {
        uint32_t word = 0, pairs[2];
        __builtin_memcpy(&word, in, Count);
        converter<T>::to_halves(pairs, word);
        if constexpr (std::is_same_v<Wide, bf16_t>) {
            CK_TILE_UNROLL
            for (uint32_t& pair : pairs) {
                float values[2];
                converter<half_t>::widen<2>(values, pair);
                pair = __byte_perm(__float_as_uint(values[0]), __float_as_uint(values[1]), 0x7632);
            }
        }
        __builtin_memcpy(out, pairs, Count * sizeof(Wide));
    } else
#endif
    {
        T codes[4] = {};
        __builtin_memcpy(codes, in, Count);
        half_t halves[4];
        float values[4];
#if defined(__HIP_DEVICE_COMPILE__)
        if constexpr (!converter<T>::exists) {
            uint32_t word = 0;
            __builtin_memcpy(&word, codes, sizeof word);
            widen_to_halves<T>(halves, word);
            convert_elements(values, halves);
        } else
#endif
        {
            convert_elements(values, codes);
            convert_elements(halves, values);
        }
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i) {
            if constexpr (std::is_same_v<Wide, half_t>)
                out[i] = halves[i];
            else
                out[i] = from_code<Wide>(bit_cast<uint32_t>(values[i]) >> 16);
        }
    }
}

/// `Wide` is `half_t` or `bf16_t`. A NaN stays a NaN, though not with `type_convert`'s bits.
template <class Wide, index_t Count, class T>
CK_TILE_DEVICE void widen_elements(Wide (&out)[Count], const T* in) {
    constexpr index_t group = Count % 4 == 0 ? 4 : Count % 2 == 0 ? 2 : 1;
    CK_TILE_UNROLL
    for (index_t i = 0; i < Count; i += group) widen_word<group>(out + i, in + i);
}

} // namespace ck_tile::detail
