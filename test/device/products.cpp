#include "device/products.hpp"

#include "ck_tile/core/arch/convert.hpp"
#include "device/buffer.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <functional>

namespace tile_test {
namespace {

using ck_tile::data_type;
using Bytes = std::vector<unsigned char>;
using Values = std::function<float(int)>;

Bytes encode(data_type type, int count, const Values& value) {
    Bytes bytes(static_cast<std::size_t>(count) * size_of(type));
    ck_tile::visit_data_type(type, [&](auto id) {
        using T = ck_tile::storage_t<typename decltype(id)::type>;
        const auto values =
            tabulate<T>(count, [&](int i) { return ck_tile::type_convert<T>(value(i)); });
        std::memcpy(bytes.data(), values.data(), bytes.size());
    });
    return bytes;
}

Bytes run(const ProductCase& test, const Bytes& a, const Bytes& b, const Values& c) {
    const Buffer<unsigned char> left(a), right(b),
        sums(encode(test.c, test.batch * test.size * test.size, c));
    test.run(left, right, sums);
    return sums.read();
}

/// Calls `check(test, elements of an operand, elements of the result)` for the cases that the
/// device has: 32 x 32 and a K of 128 are MFMA shapes.
void for_each_case(const std::function<void(const ProductCase&, int, int)>& check) {
    int number = 0;
    for (const ProductCase& test : product_cases()) {
        SCOPED_TRACE(testing::Message() << "case " << number++ << ": " << name_of(test.a) << " x "
                                        << name_of(test.b) << ", " << test.size << " x " << test.k);
        if ((test.size != 32 && test.k != 128) || device_warp_size() == 64)
            check(test, test.batch * test.size * test.k, test.batch * test.size * test.size);
    }
}

const Values zero = [](int) { return 0.0F; };

/// A sum of small integers. It is exact, but on gfx11 only to the bound that docs/gemm.md derives.
struct IntegerSum {
    float value = 0, slack = 0;

    void add(float product, data_type factor) {
        static const bool inexact =
            ck_tile::runtime::current_device().traits().has_inexact_products;
        value += product;
        if (inexact && size_of(factor) <= 2 && factor != data_type::int8)
            slack += 0x1p-24F * (3 * std::abs(product) + std::abs(value));
    }

    /// Whether rounding a value within the bound to T gives `result`.
    template <class T>
    [[nodiscard]] testing::AssertionResult allows(T result) const {
        using ck_tile::type_convert;
        const auto rounded = [](float x) { return type_convert<float>(type_convert<T>(x)); };
        const float found = type_convert<float>(result);
        if (rounded(value - slack) <= found && found <= rounded(value + slack))
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << found << " is off by " << found - value;
    }
};

TEST(WarpGemm, MultipliesSmallIntegers) {
    for_each_case([](const ProductCase& test, int operands, int results) {
        const Values a = small_integer, b = [](int i) { return small_integer(i + 50000); };
        const Values c = [](int i) { return i % 7; };
        const Bytes d = run(test, encode(test.a, operands, a), encode(test.b, operands, b), c);
        for (int i = 0; i < results; ++i) {
            const int row = i / test.size, column = row / test.size * test.size + i % test.size;
            IntegerSum sum{c(i)};
            for (int k = 0; k < test.k; ++k)
                sum.add(a(row * test.k + k) * b(column * test.k + k), test.a);
            ASSERT_TRUE(ck_tile::visit_data_type(
                test.c,
                [&](auto id) {
                    ck_tile::storage_t<typename decltype(id)::type> result;
                    std::memcpy(&result, &d[i * sizeof result], sizeof result);
                    return sum.allows(result);
                }))
                << "element " << i;
        }
    });
}

TEST(WarpGemm, SixteenBitResultsRoundOnce) {
    for_each_case([](const ProductCase& test, int operands, int results) {
        if (size_of(test.c) != 2) return;
        // Each half of K adds 3/8 of the result's last place, and both together round it up.
        const float place = test.c == data_type::fp16 ? 1.0F / 1024 : 1.0F / 128;
        const Bytes a =
            encode(test.a, operands, [&](int i) { return i % 16 == 0 ? place * 3 / 8 : 0; });
        const Values one = [](int) { return 1.0F; };
        EXPECT_EQ(run(test, a, encode(test.b, operands, one), one),
                  encode(test.c, results, [&](int) { return 1 + place; }));
    });
}

TEST(WarpGemm, Tf32IgnoresTheLowThirteenBits) {
    for_each_case([](const ProductCase& test, int operands, int results) {
        if (test.a != data_type::tf32) return;
        const Bytes x =
            encode(test.a, operands, [](int) { return ck_tile::bit_cast<float>(0x3f801fff); });
        EXPECT_EQ(run(test, x, x, zero), encode(test.c, results, [&](int) { return test.k; }));
    });
}

TEST(WarpGemm, Fp32KeepsItsLowBits) {
    for_each_case([](const ProductCase& test, int operands, int results) {
        if (test.a != data_type::fp32) return;
        constexpr float x = 1 + 0x1p-18F;
        EXPECT_EQ(run(test, encode(test.a, operands, [&](int) { return x; }),
                      encode(test.b, operands, [](int) { return 1; }), zero),
                  encode(test.c, results, [&](int) { return x * test.k; }));
    });
}

// The byte 0x40 is 1 in FNUZ and 2 in OCP, whichever the target has.
TEST(WarpGemm, Fp8BytesAreNeverReinterpreted) {
    for_each_case([](const ProductCase& test, int operands, int results) {
        if (size_of(test.a) != 1 || test.a == data_type::int8) return;
        const bool is_fnuz = test.a == data_type::fp8_fnuz || test.a == data_type::bf8_fnuz;
        const Bytes x(operands, 0x40);
        EXPECT_EQ(run(test, x, x, zero),
                  encode(test.c, results, [&](int) { return test.k * (is_fnuz ? 1 : 4); }));
    });
}

// Like Reductions.RowSumsOfOnes, this one program runs on wave64 and wave32 targets.
TEST(WarpGemm, EmbeddedEncodingsMultiplyABlock) {
    const auto a =
        tabulate<ck_tile::half_t>(128 * 64, [](int i) { return 1.0F * small_integer(i); });
    const auto b =
        tabulate<ck_tile::half_t>(128 * 64, [](int i) { return 1.0F * small_integer(~i); });
    const Buffer<float> c(128 * 128);
    product_128(Buffer(a), Buffer(b), c);
    const std::vector<float> results = c.read();
    for (int i = 0; i < 128 * 128; ++i) {
        IntegerSum sum;
        for (int k = 0; k < 64; ++k)
            sum.add(1.0F * small_integer(i / 128 * 64 + k) * small_integer(~(i % 128 * 64 + k)),
                    data_type::fp16);
        ASSERT_TRUE(sum.allows(results[i])) << "element " << i;
    }
}

} // namespace
} // namespace tile_test
