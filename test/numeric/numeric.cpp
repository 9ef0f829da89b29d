// Number formats, fast division and Philox on the host.
#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/fast_divisor.hpp"
#include "ck_tile/core/numeric/philox.hpp"
#include "numeric/formats.hpp"

#include <Random123/philox.h>

#include <limits>

namespace {

using namespace ck_tile;
using formats::code, formats::definition, formats::from_code, formats::same;

template <class T>
class Format : public testing::Test {
    static_assert(std::is_trivially_copyable_v<T> && std::is_trivially_default_constructible_v<T>);
    static_assert(type_convert<float>(type_convert<T>(1.5)) == 1.5F);
};
TYPED_TEST_SUITE(Format, formats::All);

TYPED_TEST(Format, DecodesEveryCode) {
    const formats::Definition& format = definition<TypeParam>;
    for (unsigned bits = 0; bits < 2 * format.sign; ++bits)
        ASSERT_PRED2(same, type_convert<float>(from_code<TypeParam>(bits)), format.value(bits));
}

template <class T, class Wide>
void expect_rounding() {
    for (const auto& [input, rounded] : formats::boundaries<Wide>(definition<T>))
        ASSERT_PRED2(same, definition<T>.value(code(type_convert<T>(input))), rounded) << input;
}

TYPED_TEST(Format, RoundsFloatsAtEveryBoundary) { expect_rounding<TypeParam, float>(); }

// Through a float, the neighbours of a midpoint would become ties.
TYPED_TEST(Format, RoundsDoublesOnce) { expect_rounding<TypeParam, double>(); }

TYPED_TEST(Format, HasItsLimits) {
    using limits = numeric<TypeParam>;
    const formats::Definition& format = definition<TypeParam>;
    const auto value = [&](TypeParam x) { return format.value(code(x)); };
    EXPECT_EQ(value(limits::max()), format.value(format.largest));
    EXPECT_EQ(value(limits::lowest()), -format.value(format.largest));
    EXPECT_EQ(value(limits::min()), std::ldexp(1, 1 - format.bias));
    EXPECT_EQ(value(limits::denorm_min()), std::ldexp(1, 1 - format.bias - format.mantissa_bits));
    EXPECT_EQ(value(limits::epsilon()), std::ldexp(1, -format.mantissa_bits));
    EXPECT_TRUE(std::isnan(value(limits::quiet_NaN())));
    EXPECT_EQ(limits::has_infinity, format.has_infinity);
    if constexpr (limits::has_infinity) {
        EXPECT_EQ(value(limits::infinity()), INFINITY);
    }
}

template <class T>
constexpr bool has_standard_limits() {
    using ours = numeric<T>;
    using standard = std::numeric_limits<T>;
    if constexpr (std::is_floating_point_v<T>) {
        if (ours::epsilon() != standard::epsilon() || ours::infinity() != standard::infinity() ||
            ours::denorm_min() != standard::denorm_min())
            return false;
    }
    return ours::max() == standard::max() && ours::min() == standard::min() &&
           ours::lowest() == standard::lowest();
}
static_assert(has_standard_limits<float>() && has_standard_limits<double>());
static_assert(has_standard_limits<int8_t>() && has_standard_limits<uint8_t>());
static_assert(has_standard_limits<int32_t>() && has_standard_limits<uint64_t>());
static_assert(numeric<tf32_t>::epsilon() == 0x1p-10F && numeric<tf32_t>::max() == 0x1.ffcp127F);
static_assert(std::is_same_v<storage_t<tf32_t>, float> &&
              std::is_same_v<storage_t<bf16_t>, bf16_t>);

TEST(Bf16, RoundsToNearestEvenByDefault) {
    const auto convert = [](uint32_t bits) { return type_convert<bf16_t>(bit_cast<float>(bits)); };
    EXPECT_EQ(convert(0x3F80C000).bits, 0x3F81);
    EXPECT_EQ(convert(0x3F808000).bits, 0x3F80);
    EXPECT_EQ(convert(0x3F818000).bits, 0x3F82);
    EXPECT_TRUE(std::isnan(static_cast<float>(convert(0x7F800001))));
}

template <int Mode>
uint32_t in_mode(uint32_t bits) {
    return detail::round_to_upper_half<bf16_rounding_mode{Mode}>(bit_cast<float>(bits)) >> 16;
}

TEST(Bf16, HasTheOtherRoundingModes) {
    EXPECT_EQ(in_mode<1>(0x3F81FFFF), 0x3F81U);
    EXPECT_EQ(in_mode<1>(0x7F800001), 0x7FC0U);
    EXPECT_EQ(in_mode<2>(0x3F81FFFF), 0x3F81U);
    EXPECT_EQ(in_mode<2>(0x7F800001), 0x7F80U);
    EXPECT_EQ(in_mode<3>(0x3F818000), 0x3F82U);
    EXPECT_EQ(in_mode<3>(0x3F808000), 0x3F80U);
    EXPECT_EQ(in_mode<4>(0xBF808000), 0xBF81U);
}

TEST(Bf16, DoesArithmeticInFloat) {
    bf16_t x = 1;
    x += 0.5F;
    x *= bf16_t(2.0);
    EXPECT_EQ(x * x - 1, 8.0F);
}

TEST(Fp8, TellsFnuzFromOcp) {
    EXPECT_EQ(type_convert<float>(from_code<fp8_fnuz_t>(0x7F)), 240);
    EXPECT_TRUE(std::isnan(type_convert<float>(from_code<fp8_fnuz_t>(0x80))));
    EXPECT_EQ(type_convert<fp8_fnuz_t>(144.0F).bits, 0x79);
    EXPECT_EQ(type_convert<fp8_fnuz_t>(1000.0F).bits, 0x7F);
    EXPECT_EQ(type_convert<fp8_fnuz_t>(-1e-9F).bits, 0x00);

    EXPECT_TRUE(std::isnan(type_convert<float>(from_code<fp8_ocp_t>(0x7F))));
    EXPECT_PRED2(same, type_convert<float>(from_code<fp8_ocp_t>(0x80)), -0.0);
    EXPECT_EQ(type_convert<fp8_ocp_t>(144.0F).bits, 0x71);
    EXPECT_EQ(type_convert<fp8_ocp_t>(1000.0F).bits, 0x7E);
    EXPECT_EQ(type_convert<fp8_ocp_t>(-1e-9F).bits, 0x80);

    EXPECT_EQ(type_convert<fp8_ocp_t>(from_code<fp8_fnuz_t>(0x40)).bits, 0x38); // both are 1
}

TEST(Int8, TruncatesAndSaturates) {
    EXPECT_EQ(type_convert<int8_t>(-2.9F), -2);
    EXPECT_EQ(type_convert<int8_t>(1e9F), 127);
    EXPECT_EQ(type_convert<int8_t>(half_t(-300.0F)), -128);
    EXPECT_EQ(type_convert<int8_t>(NAN), 0);
}

TEST(Tf32, RoundsToNearestEven) {
    EXPECT_EQ(round_to_tf32(1 + 0x1p-11F), 1);
    EXPECT_EQ(round_to_tf32(1 + 0x1p-11F + 0x1p-23F), 1 + 0x1p-10F);
    EXPECT_EQ(round_to_tf32(-1 - 0x3p-11F), -1 - 0x1p-9F);
    EXPECT_EQ(round_to_tf32(INFINITY), INFINITY);
    EXPECT_TRUE(std::isnan(round_to_tf32(bit_cast<float>(0x7F800001))));
}

template <int Rounds>
void expect_random123() {
    philox_block counter{};
    uint64_t key = 0;
    for (int i = 0; i < 1000; ++i) { // each result is the next input
        const philox4x32_ctr_t expected =
            philox4x32_R(Rounds, {{counter[0], counter[1], counter[2], counter[3]}},
                         {{static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)}});
        counter = ck_tile::philox4x32<Rounds>(counter, key);
        for (int word = 0; word < 4; ++word) ASSERT_EQ(counter[word], expected.v[word]);
        key = key * 0x100000001b3 + counter[1];
    }
}

TEST(FastDivisor, IsExactBesideTheFirstAndLastMultiples) {
    constexpr index_t most = std::numeric_limits<index_t>::max();
    for (const index_t first : {1, 65500, (1 << 30) - 99, most - 200})
        for (index_t value = first; value - first < 200; ++value) {
            const index_t last = most / value * value;
            for (const index_t x : {0, value - 1, value, last - 1, last, most})
                ASSERT_EQ(fast_divisor(value).divide(x), x / value) << x << " / " << value;
        }
}

TEST(Philox, MatchesRandom123) {
    expect_random123<7>();
    expect_random123<10>();
}

static_assert(ck_tile::philox4x32<>({}, 0)[0] == 0x6627e8d5);

} // namespace
