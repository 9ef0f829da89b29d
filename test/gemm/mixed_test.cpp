// A and B of different types, and the widening of 8-bit floats.
#include "gemm/mixed_kernels.hpp"
#include "gemm/support.hpp"

#include <cmath>

namespace gemm_example {
namespace {

TEST(Widening, KeepsTheValueOfEveryCodeOfEveryFormat) {
    using enum data_type;
    for (const data_type type : {fp8_ocp, bf8_ocp, fp8_fnuz, bf8_fnuz}) {
        std::vector<std::uint16_t> wide(512);
        const ck_tile::DeviceMem device(wide);
        ASSERT_TRUE(widen_every_code(type, device.GetDeviceBuffer()).ok());
        device.FromDevice(wide.data());
        ck_tile::visit_data_type(type, [&]<class T>(std::type_identity<T>) {
            if constexpr (ck_tile::is_8bit_float_v<T>)
                for (int code = 0; code < 256; ++code) {
                    const float value = ck_tile::bit_cast<T>(static_cast<std::uint8_t>(code));
                    const float half = ck_tile::bit_cast<ck_tile::half_t>(wide[code]);
                    const float brain = ck_tile::bit_cast<ck_tile::bf16_t>(wide[256 + code]);
                    EXPECT_TRUE(std::isnan(value) ? std::isnan(half) && std::isnan(brain)
                                                  : half == value && brain == value)
                        << name_of(type) << ' ' << code << ": " << half << ", " << brain;
                }
        });
    }
}

TEST(MixedInputs, AreExactOnIntegersAcrossTileEdges) {
    const std::vector<GemmInstance> instances = instances_here(mixed_instances());
    ASSERT_EQ(instances.size(), 2U);
    for (const GemmInstance& instance : instances) {
        const auto [m, n, k] = instance.config.tile;
        Case problem = case_for(instance, m + 5, n + 7, 3 * k + 16);
        if (instance.b_input == data_type::fp16) { // This instance computes the transpose.
            problem.input = instance.b_input;
            problem.b_input = instance.input;
            problem.c.layout = gemm_layout::column_major;
        }
        EXPECT_TRUE(passes(problem, instances));
    }
}

} // namespace
} // namespace gemm_example
