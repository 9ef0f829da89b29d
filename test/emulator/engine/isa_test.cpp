// Ordinary HIP code gives the results that C++ and the instruction set guides define.
#include "formats.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>
#include <utility>

namespace {

/// Edge cases, values of like size, and arbitrary bits, but no signalling NaN.
template <class T, class Bits>
T random_float(std::mt19937_64& random) {
    const auto any = std::bit_cast<T>(static_cast<Bits>(random()));
    const T edges[] = {
        T(0),        T(-0.0),      T(1),   T(-2.5),
        T(INFINITY), T(-INFINITY), T(NAN), std::bit_cast<T>(static_cast<Bits>(random() % 900))};
    const u64 kind = random() % 8;
    if (kind == 0) return edges[random() % std::size(edges)];
    if (kind < 5) return static_cast<T>(static_cast<float>(static_cast<i32>(random())) * 0x1p-26F);
    return any != any ? T(NAN) : any;
}

std::vector<Inputs> random_inputs(std::size_t count) {
    std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed)
    const auto integer = [&] {
        const u64 value = random() >> (random() % 2 == 0 ? 0 : random() % 64);
        return random() % 4 == 0 ? ~value : value;
    };
    std::vector<Inputs> inputs(count);
    for (Inputs& in : inputs) {
        for (u64* value : {&in.a, &in.b}) *value = integer();
        for (u32* value : {&in.x, &in.y, &in.z}) *value = integer();
        for (double* value : {&in.d, &in.e, &in.g}) *value = random_float<double, u64>(random);
        for (float* value : {&in.p, &in.q, &in.r}) *value = random_float<float, u32>(random);
        for (f16* value : {&in.h[0], &in.h[1], &in.k[0], &in.k[1]})
            *value = random_float<f16, u16>(random);
    }
    return inputs;
}

void check_expressions(const char* kernel, unsigned count, unsigned block) {
    std::vector<Inputs> inputs = random_inputs(count);
    std::vector<u64> results(count * max_expressions);
    launch(kernel, count / block, block, {inputs, results});
    std::vector<bool> failed(max_expressions);
    for (unsigned i = 0; i < count; ++i) {
        unsigned n = 0;
        all_expressions(inputs[i], [&](const char* text, u64 expected) {
            const u64 found = results[i * max_expressions + n];
            if (found != expected && !failed.at(n)) {
                ADD_FAILURE() << text << " on input " << i << " is " << std::hex << found
                              << ", not " << expected;
                failed[n] = true;
            }
            ++n;
        });
    }
}

TEST(Arithmetic, InVectorRegisters) { check_expressions("evaluate_in_lanes", 20000, 100); }
TEST(Arithmetic, InScalarRegisters) { check_expressions("evaluate_uniformly", 2000, 1); }
TEST(Arithmetic, UnoptimisedWithRealCalls) { check_expressions("evaluate_unoptimised", 512, 64); }

template <class T>
void check_math(const char* kernel) {
    constexpr unsigned count = 4096;
    std::mt19937_64 random(2); // NOLINT(bugprone-random-generator-seed)
    std::vector<T> in(count), out(16 * count);
    for (unsigned i = 0; i < count; ++i) {
        const int range = i % 4 == 0 ? std::numeric_limits<T>::max_exponent : 8;
        in[i] = std::ldexp(static_cast<T>(static_cast<i64>(random())),
                           static_cast<int>(random() % (2 * range)) - range - 64);
    }
    launch(kernel, count / 256, 256, {in, out});
    const T* found = out.data();
    const auto check = [&](const char* name, int ulps, long double (*reference)(long double)) {
        const T* row = std::exchange(found, found + count);
        for (unsigned i = 0; i < count; ++i) {
            const long double exact = reference(in[i]);
            const T rounded = static_cast<T>(exact),
                    ulp = std::nextafter(std::abs(rounded), T(INFINITY)) - std::abs(rounded);
            ASSERT_TRUE(row[i] == rounded || (std::isnan(row[i]) && std::isnan(rounded)) ||
                        std::abs(row[i] - exact) <= ulps * ulp)
                << name << "(" << in[i] << ") is " << row[i] << ", not " << rounded;
        }
    };
#define CHECK_FUNCTION(name, ulps) check(#name, ulps, name##l);
    MATH_FUNCTIONS(CHECK_FUNCTION)
}

TEST(Arithmetic, MathLibraryInSinglePrecision) { check_math<float>("math_f32"); }
TEST(Arithmetic, MathLibraryInDoublePrecision) { check_math<double>("math_f64"); }

TEST(Arithmetic, PackedOperandsAreSelectedAndNegatedByHalves) {
    std::vector<float> in(256), out(5 * 128);
    for (int i = 0; i < 256; ++i) in[i] = i * 7 % 23 - 11;
    launch("packed_arithmetic", 1, 64, {in, out});
    for (int i = 0; i < 128; ++i) {
        const float expected = (in[i % 64] - in[i ^ 64] * in[128 + i]) * 2;
        for (int row = 0; row < 3; ++row) EXPECT_EQ(out[128 * row + i], expected) << "row " << row;
        const float unit = std::exp2(std::logb(in[i] * 257) - 7); // bf16 has eight bits.
        EXPECT_EQ(out[384 + i], in[i] == 0 ? 0 : std::nearbyint(in[i] * 257 / unit) * unit);
        // gfx11 may be off by two units, each 2^-24 of a product below 128, and then rounds.
        EXPECT_NEAR(out[512 + i], i < 64 ? in[i] * in[192 + i] + in[64 + i] * in[128 + i] + 1 : 0,
                    runs_on("gfx1100") ? 0x1p-16 : 0);
    }
}

TEST(Arithmetic, Fp8ConversionsRoundToEvenAndDoNotSaturate) {
    if (!runs_on("gfx942 gfx950 gfx1201")) GTEST_SKIP() << "the target has no fp8";
    const bool fnuz = runs_on("gfx942");
    for (const bool bf8 : {false, true}) {
        const char* format = bf8 ? "bf8" : "fp8";
        const u32 largest = fnuz ? 0x7f : bf8 ? 0x7b : 0x7e;
        // The ties between neighbours, then minus a little above each; last, overflow.
        std::vector<float> in(256, 1e6F);
        std::vector<u32> expected(256, largest + 1), out(5 * 256);
        for (u32 code = 0; code < largest; ++code) {
            in[code] = (small_float(format, code) + small_float(format, code + 1)) / 2;
            expected[code] = code + code % 2;
            in[128 + code] = -std::nextafter(in[code], INFINITY);
            expected[128 + code] = 0x80 + code + 1;
        }
        launch("convert_fp8", 1, 256, {in, out});
        for (u32 i = 0; i < 256; ++i) {
            EXPECT_EQ(out[256 * bf8 + i],
                      bf8 ? 0x12340000 | expected[i] << 8 : 0x1234 | expected[i] << 16)
                << format << " of " << in[i];
            EXPECT_EQ(result_bits(std::bit_cast<float>(out[512 + 256 * bf8 + i])),
                      result_bits(small_float(format, i)))
                << format << " code " << i;
            // 1.03125 is a quarter of the way from 1 to the next value.
            EXPECT_EQ(small_float("fp8", out[1024 + i] >> 8), i < 192 ? 1 : 1.125F);
        }
    }
}

TEST(Arithmetic, SixBitConversionsScaleRoundAndSaturate) {
    if (!runs_on("gfx950")) GTEST_SKIP() << "the target has no 6-bit formats";
    constexpr u32 seed = 0x9e3779b9;
    for (const bool bf6 : {false, true}) {
        const char* format = bf6 ? "bf6" : "fp6";
        // Lane l lies l % 4 quarters of the way from each code to the next, and past the last.
        // Lanes 4 to 7 are negative.
        std::vector<float> in(8 * 32), widened(8 * 96);
        std::vector<u32> narrowed(8 * 36);
        for (u32 i = 0; i < in.size(); ++i) {
            const float low = small_float(format, i % 32),
                        high = i % 32 < 31 ? small_float(format, i % 32 + 1) : 2 * low;
            in[i] = (low + (high - low) * (i / 32 % 4) / 4) * (i < 128 ? 4 : -4);
        }
        // Only the scale's exponent counts, so 7 is 4.
        launch("convert_six_bits", 1, 8,
               {in, bf6, std::bit_cast<u32>(7.0F), seed, narrowed, widened});
        for (u32 lane = 0; lane < 8; ++lane)
            for (u32 i = 0, random = seed; i < 32; ++i) {
                const auto code = [&](bool up) { return std::min(i + up, 31U) | lane / 4 * 32; };
                const u32 quarters = lane % 4, nearest = code(quarters + i % 2 > 2);
                for (u32 way = 0; way < 6; ++way) {
                    u32 found = 0;
                    for (u32 n = 0, at = 6 * i; n < 6; ++n, ++at)
                        found |= (narrowed[36 * lane + 6 * way + at / 32] >> at % 32 & 1) << n;
                    ASSERT_EQ(found, way < 3 ? nearest : code(quarters + (random >> 30) > 3))
                        << format << " of " << in[32 * lane + i] << ", way " << way;
                }
                for (u32 way = 0; way < 3; ++way)
                    ASSERT_EQ(widened[96 * lane + 32 * way + i],
                              small_float(format, nearest) * (way < 2 ? 4 : 2));
                random = random << 1 ^ (random >> 31) * 197;
            }
    }
}

TEST(Arithmetic, AnIndexReachesTheLastRegister) {
    if (!is_cdna()) GTEST_SKIP() << "the target has no indexing mode";
    std::vector<int> out(2);
    launch("index_last_register", 1, 1, {out});
    EXPECT_EQ(out, (std::vector{41, 41}));
}

TEST(Control, TheSkipBitSkipsOnlyVectorInstructions) {
    if (!is_cdna()) GTEST_SKIP() << "the target has no s_setvskip";
    for (const unsigned which : {0, 1, 33}) {
        std::vector<int> out(4);
        launch("skip_vector_instructions", 1, 1, {out, which});
        EXPECT_EQ(out, which == 0 ? (std::vector{11, 21, 11, 11}) : (std::vector{10, 21, 5, 0}));
    }
}

TEST(Lanes, ExchangeAsTheGuidesSay) {
    static const int lanes = wave_size();
    std::vector<int (*)(int)> expected = {[](int l) { return l ^ 5; },
                                          [](int l) { return l < 3 ? l : l - 3; },
                                          [](int l) { return (l + lanes - 1) % lanes; },
                                          [](int l) { return l ^ 16; },
                                          [](int l) { return l ^ 3; },
                                          [](int) { return 17; },
                                          [](int l) { return l < 9 ? -1 : 9; },
                                          [](int l) {
                                              return l % 2 != 0 ? -1 : l % 4 == 0 ? l / 2 + 1 : 0;
                                          }, // An inactive source gives 0.
                                          [](int l) { return (l + 2) / 3; },
                                          [](int l) { return l; },
                                          [](int l) { return l ^ 3; },
                                          [](int l) { return l % 16 < 14 ? l + 2 : -1; },
                                          [](int l) { return l % 16 < 3 ? l : 2 * l - 3; },
                                          [](int l) { return l / 16 * 16 + (l + 11) % 16; },
                                          [](int l) { return l ^ 15; },
                                          [](int l) { return l % 32 < 8 ? l ^ 7 : -1; },
                                          [](int l) { return l / 16 * 16 + 7; },
                                          [](int l) { return l % 16 < 7 ? l + 9 : -1; },
                                          [](int l) { return l % 16 < 11 ? -1 : l - 11; },
                                          [](int l) { return l / 16 * 16 + (l + 3) % 16 + l; }};
    const auto add = [&](std::initializer_list<int (*)(int)> more) {
        expected.insert(expected.end(), more);
    };
    if (is_cdna())
        add({[](int l) { return l - 1; }, [](int l) { return l % 32 < 16 ? -1 : l / 16 * 16 - 1; },
             [](int l) { return l < 32 ? -1 : 31; }, [](int l) { return (l + 1) % 64; }});
    else
        add({[](int l) { return l ^ 6; }, [](int l) { return l ^ 7; }, [](int l) { return l ^ 16; },
             [](int l) { return l ^ 15; }});
    if (runs_on("gfx950"))
        add({[](int l) { return l < 32 ? l : 100 + l - 32; },
             [](int l) { return l < 32 ? l + 32 : 100 + l; },
             [](int l) { return l % 32 < 16 ? l : 100 + l - 16; },
             [](int l) { return l % 32 < 16 ? l + 16 : 100 + l; }});
    std::vector<int> out(expected.size() * lanes);
    launch("exchange_lanes", 1, lanes, {out});
    for (std::size_t row = 0; row < expected.size(); ++row)
        for (int lane = 0; lane < lanes; ++lane)
            ASSERT_EQ(out[row * lanes + lane], expected[row](lane))
                << "row " << row << ", lane " << lane;
}

TEST(Lanes, TransposingLoads) {
    if (!runs_on("gfx950 gfx1201")) GTEST_SKIP() << "the target has no transposing loads";
    std::vector<u16> in16(256), out16(256);
    std::vector<u8> in8(512), out8(512);
    std::iota(in16.begin(), in16.end(), 0);
    for (int i = 0; i < 512; ++i) in8[i] = i % 251;
    launch("transpose_loads", 1, wave_size(), {in16, in8, out16, out8});
    const bool lds = is_cdna();
    for (int l = 0; l < wave_size(); ++l) {
        const int g = l / 16 * 16, h = l / 8 * 8, run = lds ? 4 : 8;
        for (int n = 0; n < run; ++n)
            EXPECT_EQ(out16[l * run + n],
                      in16[(lds ? g + 4 * n + l % 16 / 4 : h + n) * run + l % run]);
        for (int n = 0; n < 8; ++n)
            EXPECT_EQ(out8[l * 8 + n], in8[(lds ? g + 2 * n + l % 16 / 8 : h + n) * 8 + l % 8]);
    }
}

TEST(Lanes, NibblesAreTransposedInBlocksOfSixteen) {
    if (!runs_on("gfx950")) GTEST_SKIP() << "the target has no such read";
    std::vector<u64> in(64), out(64);
    std::ranges::generate(in, std::mt19937_64(3)); // NOLINT(bugprone-random-generator-seed)
    launch("transpose_nibbles", 1, 64, {in, out});
    for (int l = 0; l < 64; ++l)
        for (int n = 0; n < 16; ++n)
            ASSERT_EQ(out[l] >> 4 * n & 15, in[l / 16 * 16 + n] >> l % 16 * 4 & 15);
}

TEST(Memory, WorkItemsKnowTheirCoordinates) {
    std::vector<u32> out(2 * 3 * 4 * 7 * 5 * 3);
    launch("coordinates", {2, 3, 4}, {7, 5, 3}, {out});
    for (u32 i = 0; i < out.size(); ++i) {
        u32 expected = 0, rest = i, shift = 0;
        for (const u32 extent : {7, 5, 3, 2, 3, 4}) {
            expected |= rest % extent << shift;
            rest /= extent;
            shift += 4;
        }
        ASSERT_EQ(out[i], expected);
    }
}

TEST(Memory, EveryWidthGoesThroughDynamicLds) {
    for (const unsigned bytes : {1, 2, 4, 8, 12, 16}) {
        std::vector<u8> in(100 * bytes), out(in.size());
        for (std::size_t i = 0; i < in.size(); ++i) in[i] = i % 253;
        launch("every_width", 1, 100, {in, out, bytes}, in.size());
        for (unsigned i = 0; i < in.size(); ++i)
            ASSERT_EQ(out[i], in[(99 - i / bytes) * bytes + i % bytes]) << bytes;
    }
}

TEST(Memory, FreshLdsHoldsNan) {
    std::vector<float> out(40);
    launch("read_fresh_lds", out.size(), 1, {out}, 16);
    for (const float value : out) EXPECT_TRUE(std::isnan(value));
}

TEST(Memory, IndexedArraysRecursionAndFlatPointers) {
    std::vector<int> out(257);
    launch("private_memory", 1, 64, {out, 19}, 256);
    EXPECT_EQ(out[256], 77);
    const int fibonacci[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34};
    for (int i = 0; i < 64; ++i) {
        EXPECT_EQ(out[i], 5 * i + (i % 8 == 0 ? -1 : 3 * i % 16 * i));
        EXPECT_EQ(out[64 + i], i % 60 == 0 ? -1 : 6 * i % 300 * i);
        EXPECT_EQ(out[128 + i], fibonacci[i % 10]);
        EXPECT_EQ(out[192 + i], 111 + (1000 << i % 3));
    }
}

TEST(Memory, AtomicsAcrossWorkgroupsAndInLds) {
    std::vector<int> ints(10);
    std::vector<u64> longs(10);
    std::vector<float> floats(10);
    std::vector<double> doubles(10);
    std::vector<u32> bits(4);
    launch("atomics", 30, 101, {ints, longs, floats, doubles, bits});
    const std::vector<int> expected = {30 * 4141, -9, 91, 3030, 3030 * 3029 / 2,
                                       4141,      -9, 91, 101,  5050};
    EXPECT_EQ(ints, expected);
    EXPECT_TRUE(std::ranges::equal(floats, expected));
    EXPECT_TRUE(std::ranges::equal(doubles, expected));
    constexpr u64 unit = 1 << 30;
    EXPECT_EQ(longs, (std::vector<u64>{30 * 5050 * unit, 0, 100 * unit, 3030, 3030 * 3029 / 2,
                                       5050 * unit, 0, 100 * unit, 101, 5050}));
    EXPECT_EQ(bits, (std::vector<u32>{0xfffff, 30, 7, 8}));
}

TEST(Memory, ABuffersRangeIsCheckedWordByWord) {
    std::vector<int> data = {1, 2, 3, 4, 5, 6, 7, 8}, out(20);
    std::vector<i32> offsets = {16, 4, 24, -4, INT32_MIN};
    launch("buffer_range", 1, 5, {data, 24, offsets, out});
    EXPECT_EQ(out, (std::vector{5, 6, 0, 0, 2, 3, 4, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
    EXPECT_EQ(data, (std::vector{1, 2, 3, 4, -1, -1, 7, 8}));
}

TEST(Memory, AnIndexedBufferIsCheckedByItsRecords) {
    std::vector<int> data = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, out(8);
    launch("indexed_buffer", 1, 4, {data, 3, out});
    EXPECT_EQ(out, (std::vector{2, 1, 8, 5, 0, 7, 0, 0}));
    EXPECT_EQ(data, (std::vector{1, 2, 0, 4, 5, -1, 7, 8, -2, 10, 11, 12}));
}

TEST(Memory, ScalarStoresAndAtomics) {
    if (!is_cdna()) GTEST_SKIP() << "the target has no scalar stores";
    std::vector<u32> data(12);
    std::iota(data.begin(), data.end(), 0);
    launch("scalar_writes", 1, 1, {data});
    // Word 5 is outside the buffer, so only the decrement changes it. The increment wraps.
    EXPECT_EQ(data, (std::vector<u32>{100, 101, 102, 103, ~0U, 4, 0, 77, 7, 11, 5, 7}));
}

TEST(Memory, LoadsToLdsFillLaneSlotsAndWriteZerosOutOfRange) {
    if (!runs_on("gfx90a gfx942 gfx950 gfx1030")) GTEST_SKIP() << "the target has no loads to LDS";
    for (const unsigned bytes : {2, 4, 12, 16}) {
        if (bytes > 4 && !runs_on("gfx950")) continue;
        std::vector<int> data(100), out(320), expected(320, -1);
        std::iota(data.begin(), data.end(), 0x70001);
        launch("load_to_lds", 1, wave_size(), {data, 400, bytes, out});
        for (int lane = 0; lane < wave_size(); ++lane)
            for (unsigned word = 0; word < (bytes + 3) / 4; ++word) {
                // The immediate, four words, moves both addresses.
                const unsigned from = 4 + 4 * (wave_size() - 1 - lane) + word;
                expected[4 + lane * (bytes > 4 ? 4 : 1) + word] = from >= 100  ? 0
                                                                  : bytes == 2 ? data[from] & 0xffff
                                                                               : data[from];
            }
        EXPECT_EQ(out, expected) << bytes;
    }
}

} // namespace
