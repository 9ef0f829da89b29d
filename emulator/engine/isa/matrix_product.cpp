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

constexpr unsigned wmma_size = 16, wmma_elements = wmma_size * wmma_size;

/// The least and the largest size among values that are not zero. A NaN is the largest of all.
[[gnu::always_inline]] inline std::pair<float, float> range_of(const float* values) {
    u32 below_least = as_bits(infinity) - 1, most = 0;
#pragma omp simd simdlen(16) reduction(min : below_least) reduction(max : most)
    for (unsigned i = 0; i < wmma_elements; ++i) {
        const u32 size = as_bits(values[i]) & 0x7fffffff;
        below_least = std::min(below_least, size - 1);
        most = std::max(most, size);
    }
    return {as_float(below_least + 1), as_float(most)};
}

/// `gfx11::add_products` for an f32 result, in floats, which is several times faster. It declines
/// values so large or small that a product or a unit might not be a normal float.
[[gnu::always_inline]] inline bool add_pairs_in_floats(const Lines& a, const Lines& b,
                                                       gfx11::Format format, float* sums) {
    const auto [a_least, a_most] = range_of(a.data());
    const auto [b_least, b_most] = range_of(b.data());
    const auto [sum_least, sum_most] = range_of(sums);
    if (!(std::min({a_least, b_least, sum_least, a_least * b_least * 0x1p-26F}) >= 0x1p-100F &&
          a_most * b_most <= 0x1p120F && sum_most <= 0x1p126F))
        return false;

    alignas(64) float a_units[wmma_elements], b_units[wmma_elements];
#pragma omp simd simdlen(16)
    for (unsigned i = 0; i < wmma_elements; ++i) {
        a_units[i] = gfx11::unit_of_factor(a[i], format);
        b_units[i] = gfx11::unit_of_factor(b[i], format);
    }
    for (std::size_t even = 0; even < wmma_elements; even += 2 * wmma_size) {
        const std::size_t odd = even + wmma_size;
        for (std::size_t row = 0; row < wmma_size; ++row) {
            float* line = sums + row * wmma_size;
#pragma omp simd simdlen(16)
            for (std::size_t i = 0; i < wmma_size; ++i) {
                const auto total = gfx11::add_in_units(
                    line[i], a[even + row] * b[even + i], a[odd + row] * b[odd + i],
                    std::max(a_units[even + row] * b_units[even + i],
                             a_units[odd + row] * b_units[odd + i]));
                // Adding zero turns -0 into +0.
                line[i] = static_cast<float>(total.count) * total.unit + 0.0F;
            }
        }
    }
    return true;
}

[[gnu::always_inline]] inline void add_pairs(const Lines& a, const Lines& b, gfx11::Format format,
                                             gfx11::Format result, float* sums) {
    if (result == gfx11::Format::f32 && add_pairs_in_floats(a, b, format, sums)) return;
    const auto in_doubles = [&](gfx11::Format to) __attribute__((always_inline)) {
        for (std::size_t even = 0; even < wmma_elements; even += 2 * wmma_size) {
            const std::size_t odd = even + wmma_size;
            for (std::size_t row = 0; row < wmma_size; ++row) {
                float* line = sums + row * wmma_size;
#pragma omp simd
                for (std::size_t i = 0; i < wmma_size; ++i)
                    line[i] = gfx11::add_products(a[even + row], b[even + i], a[odd + row],
                                                  b[odd + i], line[i], format, to);
            }
        }
    };
    // The usual format is a constant, so that its loop has no branches.
    result == gfx11::Format::f32 ? in_doubles(gfx11::Format::f32) : in_doubles(result);
}

[[gnu::target("avx512f")]] void add_pairs_avx512(const Lines& a, const Lines& b,
                                                 gfx11::Format format, gfx11::Format result,
                                                 float* sums) {
    add_pairs(a, b, format, result, sums);
}

} // namespace

void add_product_in_pairs(const Wave& wave, const std::array<Factor, 2>& factors, Shape shape,
                          gfx11::Format result, float* sums) {
    alignas(64) std::array<Lines, 2> lines;
    for (unsigned i = 0; i < 2; ++i) unpack(wave, factors[i], shape, lines[i].data());
    const auto format =
        factors[0].element == Element::f16 ? gfx11::Format::f16 : gfx11::Format::bf16;
    if (__builtin_cpu_supports("avx512f"))
        return add_pairs_avx512(lines[0], lines[1], format, result, sums);
    add_pairs(lines[0], lines[1], format, result, sums);
}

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
