// Matrix instructions against the lane tables, and their targets' number rules.
#include "formats.hpp"
#include "support/lane_tables.hpp"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstring>
#include <random>

namespace {

using Words = std::vector<u32>; ///< 16 for each lane.

Words multiply(const std::string& kernel, Words a, Words b, Words c) {
    Words d(c.size());
    launch(kernel, 1, wave_size(), {a, b, c, d});
    return d;
}

/// The code of a value that the type holds exactly.
u32 encode(const std::string& type, float value) {
    if (type == "f32" || type == "xf32") return std::bit_cast<u32>(value);
    if (type == "bf16") return std::bit_cast<u32>(value) >> 16;
    if (type == "f16") return std::bit_cast<u16>(static_cast<f16>(value));
    if (type == "i32") return static_cast<i32>(value);
    if (type == "i8" || type == "u8") return static_cast<i32>(value) & 0xff;
    u32 code = 0;
    while (small_float(type, code) != value) ++code;
    return code;
}

using lane_tables::Cell;
using Table = std::vector<Cell>;

struct Form {
    std::string kernel, a, b, d;
    bool scaled = false;
};

/// The kernels that a table stands for.
std::vector<Form> forms_of(const std::string& instruction) {
    const std::size_t shape = instruction.find('_', 7) + 1,
                      shape_end = instruction.find_first_not_of("0123456789x", shape);
    const std::string start = instruction.substr(0, shape_end),
                      d = instruction.substr(7, shape - 8);
    std::string type = instruction.substr(shape_end + (instruction[shape_end] == '_'));
    if (type == "bf16_1k") type = "bf16";
    const auto mixed = [&](const std::string& prefix, const std::string& a, const std::string& b) {
        return Form{start + prefix + a + "_" + b, a, b, d, prefix.ends_with("scaled_")};
    };
    if (type == "fp8_fp8")
        return {mixed("", "fp8", "fp8"), mixed("", "fp8", "bf8"), mixed("", "bf8", "fp8"),
                mixed("", "bf8", "bf8")};
    if (type == "iu8") return {mixed("iu8_", "i8", "i8"), mixed("iu8_", "i8", "u8")};
    if (type == "f8f6f4")
        return {mixed("f8f6f4_", "fp8", "bf8"), mixed("f8f6f4_scaled_", "bf8", "fp8"),
                mixed("f8f6f4_scaled_", "fp8", "fp4")};
    return {{start + type, type, type, d}};
}

struct Shape {
    int size = 0, depth = 0; ///< M, which is also N, and K.
};

/// An instruction's lane table, by rule: groups of M lanes take turns at runs of k, and at runs of
/// D's rows. Its digest shows that it is the published one.
Table make_table(const Form& form, Shape shape) {
    const auto bits_of = [](const std::string& type) {
        return type.ends_with("32") ? 32 : type.ends_with("16") ? 16 : 8;
    };
    const auto [size, depth] = shape;
    const bool is_gfx11 = runs_on("gfx1100");
    const int bits = bits_of(form.a), groups = wave_size() / size;
    const int k_run = std::min(depth / groups, bits == 16 && !is_cdna() ? 4 : 16);
    const int row_run = is_cdna() ? 4 : is_gfx11 ? 1 : 8;
    const int result_bits = is_gfx11 ? 32 : bits_of(form.d);
    Table table;
    for (int lane = 0; lane < size * groups; ++lane) {
        const int own = lane % size, group = lane / size;
        // On gfx11 both groups hold all of k.
        for (int n = 0; n < (is_gfx11 ? depth : depth / groups); ++n) {
            const int k = is_gfx11 ? n : (n / k_run * groups + group) * k_run + n % k_run;
            table.push_back({'A', own, k, lane, n * bits / 32, n * bits % 32});
            table.push_back({'B', k, own, lane, n * bits / 32, n * bits % 32});
        }
        for (int n = 0; n < size / groups; ++n)
            table.push_back({'D', (n / row_run * groups + group) * row_run + n % row_run, own, lane,
                             n * result_bits / 32, n * result_bits % 32});
    }
    return table;
}

/// Small integers, so that every sum is exact in every type and any order. On gfx11 that also needs
/// them to have one sign.
void check_form(const Form& form, Shape shape, const Table& table) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    const int size = shape.size, depth = shape.depth;
    using Matrix = std::vector<std::vector<float>>;
    const auto fill = [&](const std::string& type, int rows, int columns) {
        Matrix matrix(rows, std::vector<float>(columns));
        const bool is_byte = type == "u8" || type == "i8";
        const int high = type == "u8" ? 255 : is_byte ? 127 : 3;
        const int low = is_byte ? high - 255 : runs_on("gfx1100") ? 0 : -3, count = high - low + 1;
        for (auto& row : matrix)
            for (float& value : row) value = low + static_cast<int>(random() % count);
        return matrix;
    };
    const auto lay_out = [&](char name, const std::string& type, const Matrix& matrix) {
        Words words(16 * wave_size());
        for (Cell cell : table) {
            if (cell.matrix != name) continue;
            // Not in the tables: a lane holds 32 consecutive k of an fp4 B.
            if (type == "fp4")
                cell = {name,
                        cell.row,
                        cell.column,
                        cell.row / 32 * size + cell.column,
                        cell.row % 32 / 8,
                        cell.row % 8 * 4};
            words[16 * cell.lane + cell.word] |= encode(type, matrix[cell.row][cell.column])
                                                 << cell.shift;
        }
        return words;
    };
    Matrix a = fill(form.a, size, depth), b = fill(form.b, depth, size),
           d = fill(form.d, size, size);
    Words a_words = lay_out('A', form.a, a), b_words = lay_out('B', form.b, b);
    const Words c_words = lay_out('D', form.d, d);
    for (int lane = 0; form.scaled && lane < 64; ++lane) {
        const int a_exponent = static_cast<int>(random() % 5) - 2,
                  b_exponent = static_cast<int>(random() % 5) - 2;
        a_words[16 * lane + 8] = (127 + a_exponent) << 8;
        b_words[16 * lane + 8] = (127 + b_exponent) << 16;
        for (int k = lane / size * 32; k < lane / size * 32 + 32; ++k) {
            a[lane % size][k] *= std::exp2(a_exponent);
            b[k][lane % size] *= std::exp2(b_exponent);
        }
    }
    for (int i = 0; i < size; ++i)
        for (int j = 0; j < size; ++j)
            for (int k = 0; k < depth; ++k) d[i][j] += a[i][k] * b[k][j];
    EXPECT_TRUE(multiply(form.kernel, a_words, b_words, c_words) == lay_out('D', form.d, d))
        << form.kernel;
}

TEST(LaneTables, EveryInstructionComputesTheProductInItsLayout) {
    if (runs_on("gfx1030")) GTEST_SKIP() << "gfx1030 has no matrix instructions";
    int tables = 0;
    for (const auto& [target, name, digest] : lane_tables::all) {
        if (!runs_on(std::string(target))) continue;
        const std::string instruction(name);
        const std::string sizes = instruction.substr(instruction.find('_', 7) + 1);
        const Shape shape{std::stoi(sizes), std::stoi(sizes.substr(std::strlen("16x16x")))};
        const std::vector<Form> forms = forms_of(instruction);
        const Table table = make_table(forms[0], shape);
        ASSERT_EQ(digest_of(table), digest) << instruction;
        for (const Form& form : forms) check_form(form, shape, table);
        ++tables;
    }
    EXPECT_GT(tables, 0);
}

/// With every word of A alike, and of B, the layout does not matter.
float uniform_product(const std::string& kernel, u32 a, u32 b) {
    const std::size_t words = 16 * wave_size();
    return std::bit_cast<float>(
        multiply(kernel, Words(words, a), Words(words, b), Words(words))[0]);
}

/// a0 b0 + a1 b1 + c by a dot product, whose result has the type `result`.
u32 dot_product(const std::string& result, const std::string& type, std::array<float, 5> terms) {
    const auto [a0, b0, a1, b1, c] = terms;
    const auto words = [](u32 word) { return Words(16 * wave_size(), word); };
    return multiply("v_dot2_" + result + type, words(encode(type, a0) | encode(type, a1) << 16),
                    words(encode(type, b0) | encode(type, b1) << 16), words(encode(result, c)))[0];
}

TEST(Gfx11Sums, AnAddendOfTheOtherSignLosesAUnit) {
    if (!runs_on("gfx1100")) GTEST_SKIP() << "the target is not of the gfx11 family";
    for (const std::string type : {"f16", "bf16"}) {
        const auto sum = [&](std::array<float, 5> terms) {
            return std::bit_cast<float>(dot_product("f32", type, terms));
        };
        EXPECT_EQ(sum({8, 4, 3, 8, -1}), 55.0000038F); // As published for gfx1151.
        EXPECT_EQ(sum({8, 4, 3, 8, 1}), 57);
        EXPECT_EQ(sum({2, 2, -2, 2, 0}), -0x1p-22F);
        EXPECT_EQ(sum({2, 2, -2, 0, 0}), 4 - 0x1p-22F); // A zero has a sign too.
        EXPECT_EQ(dot_product("f32", type, {-2, 0, 2, 0, -0.0F}), 0U);
        EXPECT_EQ(sum({INFINITY, 1, 1, 1, 1}), INFINITY);
        EXPECT_TRUE(std::isnan(sum({INFINITY, 0, 1, 1, 1})));
    }
    // A tie that nearest-even would round down, and a sum just under 4 that is truncated.
    EXPECT_EQ(dot_product("f16", "f16", {1024, 1, 0.5, 1, -0.0F}), encode("f16", 1025));
    EXPECT_EQ(dot_product("bf16", "bf16", {2, 3, -2, 1, 0}), encode("bf16", 4) - 1);
}

TEST(Gfx11Sums, OnlyBf16SubnormalsAreFlushed) {
    if (!runs_on("gfx1100")) GTEST_SKIP() << "the target is not of the gfx11 family";
    EXPECT_EQ(dot_product("f32", "bf16", {0x1p-130F, 0x1p30F, 0, 0, 0}), 0U);
    EXPECT_EQ(dot_product("f32", "f16", {0x1p-20F, 4, 0, 0, 0}), encode("f32", 0x1p-18F));
}

// The emulator takes a faster way through a WMMA unless its values are extreme, so both kinds of
// value are drawn.
TEST(Gfx11Sums, AWmmaIsEightDotProductsInTheOrderOfK) {
    if (!runs_on("gfx1100")) GTEST_SKIP() << "the target is not of the gfx11 family";
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    for (const auto& [result, type] : {std::pair<std::string, std::string>{"f32", "f16"},
                                       {"f32", "bf16"},
                                       {"f16", "f16"},
                                       {"bf16", "bf16"}}) {
        const std::string wmma =
            std::string("v_wmma_").append(result).append("_16x16x16").append(type);
        const std::string dot = std::string("v_dot2_").append(result).append(type);
        for (const int exponent : {0, -14, -36, -62, 58}) {
            if (type == "f16" && std::abs(exponent) > 14) continue;
            const auto draw = [&](const std::string& as, int scale) {
                const float x = random() % 4 == 0 ? 0 : static_cast<float>(random()) * 0x1p-32F;
                return encode(as, std::ldexp(random() % 2 == 0 ? x : -x, scale));
            };
            Words a(16 * 32), b(a), c(a);
            for (u32& word : c) word = draw(result, 2 * exponent);
            for (Words* factor : {&a, &b})
                for (int i = 0; i < 256; ++i) {
                    const u32 low = draw(type, exponent);
                    (*factor)[i] = (*factor)[256 + i] = low | draw(type, exponent) << 16;
                }
            const Words d = multiply(wmma, a, b, c);
            // Word n of a lane is row 2 n + lane / 16 and column lane % 16.
            const int n = static_cast<int>(random() % 8);
            Words sum(c.size()), x(sum), y(sum);
            for (int lane = 0; lane < 32; ++lane) sum[16 * lane] = c[16 * lane + n];
            for (int pair = 0; pair < 8; ++pair) {
                for (int lane = 0; lane < 32; ++lane) {
                    x[16 * lane] = a[16 * (2 * n + lane / 16) + pair];
                    y[16 * lane] = b[16 * lane + pair];
                }
                sum = multiply(dot, x, y, sum);
            }
            for (int lane = 0; lane < 32; ++lane)
                ASSERT_EQ(d[16 * lane + n], sum[16 * lane]) << result << type << " 2^" << exponent;
        }
    }
}

TEST(Matrix, Xf32Truncates) {
    if (!runs_on("gfx942")) GTEST_SKIP() << "only gfx942 has xf32";
    EXPECT_EQ(uniform_product("v_mfma_f32_16x16x8xf32", encode("f32", 1 + 0x1p-10F + 0x1.fp-11F),
                              encode("f32", 1)),
              8 * (1 + 0x1p-10F));
}

TEST(Matrix, OnlyGfx90aFlushesSubnormals) {
    if (!is_cdna()) GTEST_SKIP() << "the target has no MFMA";
    const float kept = runs_on("gfx90a") ? 0 : 16;
    const auto twice = [](const char* type, float value) { return encode(type, value) * 0x10001; };
    EXPECT_EQ(uniform_product("v_mfma_f32_16x16x16f16", twice("f16", 0x1p-20F), twice("f16", 1)),
              kept * 0x1p-20F);
    EXPECT_EQ(uniform_product("v_mfma_f32_16x16x16bf16", twice("bf16", 0x1p-130F),
                              twice("bf16", 0x1p30F)),
              kept * 0x1p-100F);
    EXPECT_EQ(uniform_product("v_mfma_f32_16x16x16bf16", twice("bf16", 0x1p-70F),
                              twice("bf16", 0x1p-70F)),
              kept * 0x1p-140F);
}

TEST(Matrix, Fp8IsInTheTargetsOwnFormat) {
    if (!runs_on("gfx942 gfx950 gfx1201")) GTEST_SKIP() << "the target has no fp8";
    const std::string kernel =
        is_cdna() ? "v_mfma_f32_16x16x32fp8_bf8" : "v_wmma_f32_16x16x16fp8_bf8";
    // 0x40 is 1 in both FNUZ formats and 2 in both OCP ones; 0x80 is NaN or -0.
    EXPECT_EQ(uniform_product(kernel, 0x40404040, 0x40404040), runs_on("gfx942") ? 32
                                                               : is_cdna()       ? 128
                                                                                 : 64);
    EXPECT_EQ(std::isnan(uniform_product(kernel, 0x80808080, 0x40404040)), runs_on("gfx942"));
}

} // namespace
