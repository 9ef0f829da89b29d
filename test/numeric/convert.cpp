// The device converts every code, and rounds at every boundary, as the formats say and the host
// does.
#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/host/device_memory.hpp"
#include "numeric/convert_kernels.hpp"
#include "numeric/formats.hpp"

namespace {

using namespace ck_tile;
using formats::code, formats::definition, formats::same;

template <class To, class From>
std::vector<To> converted(Path path, std::vector<From> in) {
    constexpr int per_block = threads_per_block * elements_per_thread;
    const int blocks = static_cast<int>(in.size()) / per_block + 1;
    in.resize(blocks * per_block);
    std::vector<To> out(in.size());
    const DeviceMem source(in);
    const DeviceMem result(out);
    convert_on_device(path, result.GetDeviceBuffer<To>(), source.GetDeviceBuffer<const From>(),
                      blocks);
    runtime::check(runtime::last_error(), "launching");
    result.FromDevice(out.data());
    return out;
}

template <class T>
std::vector<T> all_codes() {
    std::vector<T> values(2 * definition<T>.sign);
    for (unsigned i = 0; i < values.size(); ++i) values[i] = formats::from_code<T>(i);
    return values;
}

template <class T>
class Convert : public testing::Test {};
TYPED_TEST_SUITE(Convert, formats::All);

TYPED_TEST(Convert, DecodesEveryCode) {
    const std::vector<TypeParam> in = all_codes<TypeParam>();
    for (const Path path : {Path::scalar, Path::packed}) {
        const std::vector<float> out = converted<float>(path, in);
        for (unsigned i = 0; i < in.size(); ++i)
            ASSERT_PRED2(same, out[i], definition<TypeParam>.value(i)) << "code " << i;
    }
}

TYPED_TEST(Convert, RoundsAtEveryBoundary) {
    const formats::Definition& format = definition<TypeParam>;
    const auto cases = formats::boundaries<float>(format);
    std::vector<float> in(cases.size());
    for (std::size_t i = 0; i < in.size(); ++i) in[i] = cases[i].input;

    for (const Path path : {Path::scalar, Path::packed}) {
        const std::vector<TypeParam> out = converted<TypeParam>(path, in);
        for (std::size_t i = 0; i < in.size(); ++i)
            ASSERT_PRED2(same, format.value(code(out[i])), cases[i].rounded) << in[i];
    }

    const double limit = std::fmin(format.value(format.largest), 0x1p100);
    const std::vector<TypeParam> out = converted<TypeParam>(Path::packed_moderate, in);
    for (std::size_t i = 0; i < in.size(); ++i) {
        if (std::abs(in[i]) > limit) continue;
        const double result = format.value(code(out[i]));
        const double slack = std::fpclassify(in[i]) == FP_SUBNORMAL ? 0x1p-133 : 0;
        ASSERT_TRUE(std::isnan(in[i]) ? std::isnan(result)
                                      : std::abs(result - cases[i].rounded) <= slack)
            << in[i] << " became " << result;
    }
}

template <class To, class From>
void expect_as_on_host() {
    const std::vector<From> in = all_codes<From>();
    for (const Path path : {Path::scalar, Path::packed}) {
        const std::vector<To> out = converted<To>(path, in);
        for (unsigned i = 0; i < in.size(); ++i) {
            ASSERT_PRED2(same, type_convert<float>(out[i]),
                         type_convert<float>(type_convert<To>(in[i])))
                << "code " << i;
        }
    }
}

TEST(ConvertBetweenShortTypes, AgreesWithTheHost) {
    expect_as_on_host<fp8_ocp_t, half_t>();
    expect_as_on_host<bf16_t, fp8_fnuz_t>();
    expect_as_on_host<int8_t, half_t>();
}

} // namespace
