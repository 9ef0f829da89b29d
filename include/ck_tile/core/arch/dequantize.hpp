// Repacked 4-bit weights as 16-bit floats: each is the exact value, rounded once.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/layout/repacked.hpp"
#include "ck_tile/core/numeric/microscaling.hpp"

namespace ck_tile::detail {

/// Two `T`s in a word. The arithmetic is NVIDIA's.
template <class T>
struct word_pair {
    static constexpr bool is_half = std::is_same_v<T, half_t>;

    template <value_range Range = value_range::any>
    CK_TILE_DEVICE static uint32_t of(float first, float second) {
        const float values[] = {first, second};
        T rounded[2];
        convert_elements<Range>(rounded, values);
        return pack<uint32_t>(rounded);
    }
#if defined(__CUDA_ARCH__)
    /// x y + z.
    CK_TILE_DEVICE static uint32_t fma(uint32_t x, uint32_t y, uint32_t z) {
        if constexpr (is_half)
            asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
        else
            asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
        return x;
    }
    CK_TILE_DEVICE static uint32_t multiply(uint32_t x, uint32_t y) {
        return fma(x, y, 0x80008000);
    }
    CK_TILE_DEVICE static uint32_t add(uint32_t x, uint32_t y) {
        return fma(x, is_half ? 0x3c003c00 : 0x3f803f80, y);
    }
#endif
};

/// Makes a word of `Element`s into four pairs of `T`, as `dequantizer(scale)(pairs, word)`.
template <class T, class Element>
class dequantizer;

template <class T>
class dequantizer<T, pk_int4_t> {
    using pair = word_pair<T>;

public:
    /// `word` has the scale and the zero point.
    CK_TILE_DEVICE explicit dequantizer(uint32_t word)
        : zero_point_(word & repacked::zero_point_mask),
          scale_(bit_cast<float>(word - zero_point_)) {}

    /// Whether `T` holds the scale exactly.
    CK_TILE_DEVICE bool has_short_scale() const {
        if constexpr (pair::is_half)
            return scale_ == type_convert<float>(from_code<T>(pair::of(scale_, scale_)));
        else
            return (bit_cast<uint32_t>(scale_) & 0xffff) == 0;
    }

    /// `is_short` promises `has_short_scale()`, which saves sm_90a an instruction for each pair.
    CK_TILE_DEVICE void operator()([[maybe_unused]] uint32_t (&pairs)[4],
                                   [[maybe_unused]] uint32_t word,
                                   [[maybe_unused]] bool is_short = false) const {
#if defined(__CUDA_ARCH__)
        // The float whose last place is 1, in both halves.
        constexpr uint32_t anchors = pair::is_half ? 0x64006400 : 0x43004300;
        const uint32_t offset = zero_point_ * 0x10001 + (anchors | 0x80008000);
        // A scale of another type is a head and a tail. The tail of a 16-bit scale has so few bits
        // that its products are exact.
        const uint32_t head = pair::of(scale_, scale_);
        const float rest = scale_ - type_convert<float>(from_code<T>(head));
        const uint32_t tail = pair::of(rest, rest);
        CK_TILE_UNROLL
        for (index_t i = 0; i < 4; ++i) {
            uint32_t anchored = word >> 4 * i;
            // With two constants, nvcc would make two instructions of this.
            asm("lop3.b32 %0, %0, 0x000f000f, %1, 0xea;" : "+r"(anchored) : "n"(anchors));
            const uint32_t steps = pair::add(anchored, offset);
            pairs[i] = is_short ? pair::multiply(steps, head)
                                : pair::fma(steps, head, pair::multiply(steps, tail));
        }
#elif defined(__HIP_DEVICE_COMPILE__)
        // A nibble in the low byte of a half is a subnormal fp16, which v_fma_mix multiplies by an
        // fp32. The scale has 20 bits, so all is exact until the result is rounded.
        const float offset = -scale_ * static_cast<float>(zero_point_);
        constexpr uint32_t low = 0x000f000f, high = 0x00f000f0;
        uint32_t nibbles[] = {word & low, word & high, word >> 8 & low, word >> 8 & high};
        // Or clang extracts each nibble by itself.
        asm("" : "+v"(nibbles[0]), "+v"(nibbles[1]), "+v"(nibbles[2]), "+v"(nibbles[3]));
        const auto weight = [&](index_t i, index_t half) {
            return __builtin_fmaf(bit_cast<pair_of<_Float16>>(nibbles[i])[half],
                                  scale_ * (i % 2 == 0 ? 0x1p24F : 0x1p20F), offset);
        };
        if constexpr (pair::is_half) {
            _Float16 firsts[4];
            CK_TILE_UNROLL
            for (index_t i = 0; i < 4; ++i) firsts[i] = static_cast<_Float16>(weight(i, 0));
            // Or clang converts both halves to fp32, for a packed FMA.
            asm("" : "+v"(firsts[0]), "+v"(firsts[1]), "+v"(firsts[2]), "+v"(firsts[3]));
            CK_TILE_UNROLL
            for (index_t i = 0; i < 4; ++i)
                pairs[i] = bit_cast<uint32_t>(
                    pair_of<_Float16>{firsts[i], static_cast<_Float16>(weight(i, 1))});
        } else {
            CK_TILE_UNROLL
            for (index_t i = 0; i < 4; ++i)
                pairs[i] = pair::template of<value_range::moderate>(unpacked(weight(i, 0)),
                                                                    unpacked(weight(i, 1)));
        }
#endif
    }

private:
    uint32_t zero_point_;
    float scale_;
};

template <class T>
class dequantizer<T, pk_fp4_t> {
    using pair = word_pair<T>;

public:
    /// The lowest byte of `word` is the scale.
    CK_TILE_DEVICE explicit dequantizer(uint32_t word) {
        [[maybe_unused]] const auto scale =
            static_cast<float>(e8m0_t{static_cast<std::uint8_t>(word)});
#if defined(__gfx950__)
        state_[0] = word << 23;
#elif defined(__HIP_DEVICE_COMPILE__)
        // A lane has 32 values for each scale, which pays for a table of the eight magnitudes: two
        // words of low bytes, then two of high ones.
        const auto entries = [scale](uint32_t code) {
            const float first = decode_e2m1(code) * scale, second = decode_e2m1(code + 1) * scale;
            return pair::is_half ? pair::of(first, second)
                                 : __builtin_amdgcn_perm(bit_cast<uint32_t>(second),
                                                         bit_cast<uint32_t>(first), 0x07060302);
        };
        CK_TILE_UNROLL
        for (index_t i = 0; i < 2; ++i) {
            const uint32_t lower = entries(4 * i), upper = entries(4 * i + 2);
            state_[i] = __builtin_amdgcn_perm(upper, lower, 0x06040200);
            state_[2 + i] = __builtin_amdgcn_perm(upper, lower, 0x07050301);
        }
#else
        // The first factor corrects the exponent's bias. It also takes a part of a scale that is
        // too small for fp16.
        const bool is_small = pair::is_half && scale < 1;
        const float rest = is_small ? 16 * scale : scale;
        state_[0] = !pair::is_half ? 0x7e807e80 : is_small ? 0x64006400 : 0x74007400;
        state_[1] = pair::of(rest, rest);
#endif
    }

    CK_TILE_DEVICE void operator()([[maybe_unused]] uint32_t (&pairs)[4],
                                   [[maybe_unused]] uint32_t word) const {
#if defined(__gfx950__)
        const auto scale = bit_cast<float>(state_[0]);
        static_for<0, 4>{}([&](auto i) {
            constexpr index_t byte = decltype(i)::value;
            if constexpr (pair::is_half)
                pairs[i] =
                    bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp4(word, scale, byte));
            else
                pairs[i] = bit_cast<uint32_t>(
                    __builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(word, scale, byte));
        });
#elif defined(__HIP_DEVICE_COMPILE__)
        uint32_t halves[2][2]; // Of the low nibbles and the high ones; of bytes 0-1 and 2-3.
        CK_TILE_UNROLL
        for (index_t i = 0; i < 2; ++i) {
            const uint32_t codes = word >> 4 * i & 0x07070707;
            const uint32_t low = __builtin_amdgcn_perm(state_[1], state_[0], codes);
            const uint32_t high = __builtin_amdgcn_perm(state_[3], state_[2], codes) |
                                  (word << (4 - 4 * i) & 0x80808080);
            halves[i][0] = __builtin_amdgcn_perm(high, low, 0x05010400);
            halves[i][1] = __builtin_amdgcn_perm(high, low, 0x07030602);
        }
        CK_TILE_UNROLL
        for (index_t i = 0; i < 4; ++i)
            pairs[i] = __builtin_amdgcn_perm(halves[1][i / 2], halves[0][i / 2],
                                             i % 2 == 0 ? 0x05040100 : 0x07060302);
#elif defined(__CUDA_ARCH__)
        const uint32_t even = word & 0x0f0f0f0f, odd = word >> 4 & 0x0f0f0f0f;
        CK_TILE_UNROLL
        for (index_t i = 0; i < 4; ++i) {
            uint32_t codes; // The selector 8 repeats a sign bit, which gives a zero byte.
            asm("prmt.b32 %0, %1, %2, %3;"
                : "=r"(codes)
                : "r"(even), "r"(odd), "r"(0x8480 + 0x101 * i));
            // The sign goes to the top, and the rest around the lowest bits of the exponent.
            const uint32_t tiny = pair::is_half ? (codes << 12 | codes << 9) & 0x8e008e00
                                                : codes * 0x1040 & 0x81c081c0;
            pairs[i] = pair::multiply(pair::multiply(tiny, state_[0]), state_[1]);
        }
#endif
    }

private:
    uint32_t state_[4] = {};
};

/// The 32 values of a run, in the order of K.
template <class Element, class T>
CK_TILE_DEVICE void dequantize_run(T* values, const uint32_t (&words)[4], uint32_t scale) {
    const dequantizer<T, Element> dequantize(scale);
    CK_TILE_UNROLL
    for (index_t word = 0; word < 4; ++word) {
        uint32_t pairs[4];
        dequantize(pairs, words[word]);
        CK_TILE_UNROLL
        for (index_t pair = 0; pair < 4; ++pair) unpack(values + 8 * pair + 2 * word, pairs[pair]);
    }
}

} // namespace ck_tile::detail
