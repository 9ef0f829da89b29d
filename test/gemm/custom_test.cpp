// A user's epilogue functor, a pipeline inside a user's kernel, and pre-shuffling on the device.
#include "gemm/custom_kernels.hpp"
#include "gemm/support.hpp"

namespace gemm_example {
namespace {

using ck_tile::GemmTensor;

TEST(Functor, GetsItsInputsAfterTheShippedSteps) {
    for (const int split_k : {1, 2}) {
        const Case problem{.m = 70,
                           .n = 37,
                           .k = 264,
                           .c = {.layout = gemm_layout::column_major},
                           .alpha = 2,
                           .bias = extent::column,
                           .split_k = split_k};
        std::vector<float> gate(problem.m);
        std::vector<ck_tile::bf16_t> residual(problem.m * problem.n);
        for (std::size_t i = 0; i < gate.size(); ++i) gate[i] = i % 3 - 1.5F;
        for (std::size_t i = 0; i < residual.size(); ++i) residual[i] = static_cast<float>(i % 101);
        const ck_tile::DeviceMem gate_device(gate), residual_device(residual);

        Harness run(problem);
        run.args.epilogue.functor = gated_functor(
            0.5F, GemmTensor::per_row(gate_device.GetDeviceBuffer<float>()),
            GemmTensor::per_element(residual_device.GetDeviceBuffer<ck_tile::bf16_t>(), problem.n));
        const ck_tile::status outcome = run.launch(gated_instances());
        ASSERT_TRUE(outcome.ok()) << outcome.message();
        const auto on_host = [&](double value, std::size_t i) {
            return value * gate[i / problem.n] + 0.5 * residual[i];
        };
        EXPECT_EQ(run.verify(ck_tile::reference::gemm, on_host).failure, "");
    }
}

TEST(Functor, MustMatchTheKernel) {
    Harness run({.m = 8, .n = 8, .k = 8});
    EXPECT_EQ(run.launch(gated_instances()).code(), ck_tile::status_code::unsupported);
    run.args.epilogue.functor = gated_functor(1, {}, {});
    EXPECT_EQ(run.launch(all_instances()).code(), ck_tile::status_code::unsupported);
    EXPECT_STREQ(run.launch(gated_instances()).message(),
                 "gemm: epilogue.functor.inputs[1] is fp32, but the functor takes bf16");
    run.args.epilogue.functor = gated_functor(1, {}, {.type = data_type::bf16});
    EXPECT_STREQ(run.launch(gated_instances()).message(),
                 "gemm: epilogue.functor.inputs[0].data is null");
}

TEST(Pipeline, RunsInsideAUsersKernel) {
    const Harness run({.m = 50, .n = 61, .k = 200, .output = data_type::fp32, .alpha = 2});
    ASSERT_TRUE(multiply_twice_in_one_block(run.args).ok());
    EXPECT_EQ(run.verify().failure, "");
}

TEST(Preshuffle, OnTheDeviceMatchesTheDocumentedOrder) {
    for (const gemm_layout layout : {gemm_layout::row_major, gemm_layout::column_major}) {
        Case problem{
            .m = 9, .n = 37, .k = 264, .batch = 2, .b = {.layout = layout, .ends_flush = true}};
        const Harness plain(problem);
        problem.b = {.layout = gemm_layout::preshuffled};
        DeviceMatrix shuffled(problem.input, problem.batch, problem.k, problem.n, problem.b);
        ASSERT_TRUE(preshuffle_bf16(shuffled.data(), plain.args).ok());
        const auto [values, intact] = shuffled.download();
        EXPECT_TRUE(intact);
        EXPECT_TRUE(std::ranges::equal(values, plain.inputs().b));

        Harness run(problem);
        run.args.b = shuffled.input();
        EXPECT_TRUE(passes(run, problem));
    }
}

} // namespace
} // namespace gemm_example
