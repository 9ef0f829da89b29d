#include "engine/isa/matrix_product.hpp"

#include "engine/isa/number.hpp"

#include <algorithm>

namespace ck_emu::engine {
namespace {

/// A factor as lines of M values, one line for each k: element by element, then group by group.
using Lines = std::array<float, max_factor_elements>;

template <unsigned bits, class Convert>
[[gnu::noinline]] void unpack_as(const Wave& wave, const Factor& factor, Shape shape, float* to,
                                 Convert convert) {
    const unsigned stride = shape.groups * shape.size, lanes = wave.lanes, count = factor.per_lane;
    const Row* registers = &wave.v[factor.first];
    for (unsigned n = 0; n < count; ++n) {
        const Row* words = registers + n * bits / 32;
        const unsigned shift = n * bits % 32;
        // Where half of the lanes are copies, the next element overwrites them.
        generate(to + n * stride, lanes, [&](unsigned i) {
            const bool straddles = 32 % bits != 0 && shift + bits > 32;
            return convert(words[0][i] >> shift | (straddles ? words[1][i] << (32 - shift) : 0));
        });
    }
}

void unpack(const Wave& wave, const Factor& factor, Shape shape, float* to) {
    const auto small = [&]<const Minifloat & format>() {
        unpack_as<format.bits()>(wave, factor, shape, to, [](u32 x) { return format.decode(x); });
    };
    const auto integer = [&]<unsigned bits>(bool is_signed) {
        const i32 sign = is_signed ? 1 << (bits - 1) : 0;
        unpack_as<bits>(wave, factor, shape, to, [=](u32 x) {
            return static_cast<float>((static_cast<i32>(x % (1U << bits)) ^ sign) - sign);
        });
    };
    // gfx90a flushes 16-bit subnormals.
    const bool flushes = wave.arch == Arch::gfx90a;
    switch (factor.element) {
    case Element::f32:
        return unpack_as<32>(wave, factor, shape, to, [](u32 x) { return as_float(x); });
    case Element::xf32:
        return unpack_as<32>(wave, factor, shape, to, [](u32 x) { return as_float(x & ~0x1fffU); });
    case Element::f16:
        if (flushes)
            return unpack_as<16>(wave, factor, shape, to, [](u32 x) {
                return from_f16((x & 0x7c00) == 0 ? x & 0x8000 : x);
            });
        return unpack_as<16>(wave, factor, shape, to, [](u32 x) { return from_f16(x); });
    case Element::bf16:
        if (flushes)
            return unpack_as<16>(wave, factor, shape, to,
                                 [](u32 x) { return flush_subnormal(from_bf16(x)); });
        return unpack_as<16>(wave, factor, shape, to, [](u32 x) { return from_bf16(x); });
    case Element::i8:
    case Element::u8: return integer.operator()<8>(factor.element == Element::i8);
    case Element::i4:
    case Element::u4: return integer.operator()<4>(factor.element == Element::i4);
    case Element::fp8: return small.operator()<e4m3>();
    case Element::bf8: return small.operator()<e5m2>();
    case Element::fp8_fnuz: return small.operator()<e4m3_fnuz>();
    case Element::bf8_fnuz: return small.operator()<e5m2_fnuz>();
    case Element::fp6: return small.operator()<e2m3>();
    case Element::bf6: return small.operator()<e3m2>();
    case Element::fp4: return small.operator()<e2m1>();
    }
}

unsigned k_of_line(const Factor& factor, Shape shape, unsigned line) {
    const unsigned n = line / shape.groups, group = line % shape.groups;
    return (n / factor.run * shape.groups + group) * factor.run + n % factor.run;
}

/// Lane `block * size + row` has the scale of that row's 32 values of k.
void apply_scales(const Wave& wave, const Factor& factor, Shape shape, Lines& lines) {
    const Operand& operand = factor.scale;
    const u32 uniform = operand.is_vector() ? 0 : Uniform(operand, Type::u32).read(wave);
    std::array<float, max_lanes> scales;
    for (unsigned lane = 0; lane < max_lanes; ++lane)
        scales[lane] = from_e8m0((operand.is_vector() ? wave.v[operand.index][lane] : uniform) >>
                                     factor.scale_shift &
                                 0xff);
    if (std::ranges::all_of(scales, [](float scale) { return scale == 1; })) return;
    for (unsigned line = 0; line < shape.depth; ++line) {
        const float* of_block = &scales[k_of_line(factor, shape, line) / 32 * shape.size];
        for (unsigned row = 0; row < shape.size; ++row)
            lines[line * shape.size + row] *= of_block[row];
    }
}

void sort_by_k(const Factor& factor, Shape shape, Lines& lines) {
    const Lines unsorted = lines;
    for (unsigned line = 0; line < shape.depth; ++line)
        std::copy_n(&unsorted[line * shape.size], shape.size,
                    &lines[k_of_line(factor, shape, line) * shape.size]);
}

/// Works in blocks of `rows` x 16 sums, which stay in the host's registers.
template <unsigned size, unsigned rows>
[[gnu::always_inline]] inline void multiply_in_blocks(const Lines& a, const Lines& b,
                                                      std::size_t depth, float* product) {
    using Vector = float __attribute__((vector_size(64), aligned(4), may_alias));
    for (std::size_t row = 0; row < size; row += rows)
        for (std::size_t column = 0; column < size; column += 16) {
            Vector sums[rows] = {};
            for (std::size_t k = 0; k < depth; ++k) {
                const Vector line = *reinterpret_cast<const Vector*>(&b[k * size + column]);
#pragma GCC unroll 16
                for (std::size_t i = 0; i < rows; ++i) sums[i] += a[k * size + row + i] * line;
            }
#pragma GCC unroll 16
            for (std::size_t i = 0; i < rows; ++i)
                *reinterpret_cast<Vector*>(product + (row + i) * size + column) = sums[i];
        }
}

template <unsigned size>
[[gnu::target("avx512f")]] void multiply_avx512(const Lines& a, const Lines& b, unsigned depth,
                                                float* product) {
    multiply_in_blocks<size, 16>(a, b, depth, product);
}

template <unsigned size>
void multiply_lines(const Lines& a, const Lines& b, unsigned depth, float* product) {
    if (__builtin_cpu_supports("avx512f")) return multiply_avx512<size>(a, b, depth, product);
    multiply_in_blocks<size, 4>(a, b, depth, product);
}

} // namespace

void multiply(const Wave& wave, const std::array<Factor, 2>& factors, Shape shape, float* product) {
    alignas(64) std::array<Lines, 2> lines;
    for (unsigned i = 0; i < 2; ++i) {
        unpack(wave, factors[i], shape, lines[i].data());
        if (!factors[i].scale.is_off()) apply_scales(wave, factors[i], shape, lines[i]);
        // A sum does not care about the order of k, as long as both factors have the same.
        if (factors[0].run != factors[1].run) sort_by_k(factors[i], shape, lines[i]);
    }
    (shape.size == 16 ? multiply_lines<16> : multiply_lines<32>)(lines[0], lines[1], shape.depth,
                                                                 product);
}

} // namespace ck_emu::engine
