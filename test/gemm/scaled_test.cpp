// Products in which both operands have scales: block-scaled fp8 and the MX formats.
#include "gemm/support.hpp"

#include <random>

namespace gemm_example {
namespace {

using ck_tile::gemm_grouping;

std::vector<GemmInstance> scaled_here() {
    std::vector<GemmInstance> here;
    for (const GemmInstance& instance : all_instances())
        if (instance.where == current_target() && instance.a_scaling.is_present())
            here.push_back(instance);
    if (here.empty()) throw std::runtime_error("no instance with scales on A was built");
    return here;
}

/// The values of K by which an instance's rows may grow.
int unit_of(const GemmInstance& instance) {
    return instance.alignment * std::max(values_in(instance.input), values_in(instance.b_input));
}

/// An instance for groups gets one with all the rows, and one that loads words gets whole words.
Case scaled_case(const GemmInstance& instance, long_index_t m, long_index_t n, long_index_t k) {
    Case problem = case_for(instance, m, n, k);
    if (instance.config.scale_words) {
        problem.m += -m & 3;
        problem.n += -n & 3;
        problem.a_scaling.placement.layout = problem.b_scaling.placement.layout =
            gemm_layout::column_major;
    }
    problem.grouping = instance.grouping;
    if (instance.grouping == gemm_grouping::m) problem.group_ends = {static_cast<int>(m)};
    return problem;
}

TEST(ScaledProducts, AreExactOnIntegersAcrossTheEdgesOfTilesAndBlocks) {
    for (const GemmInstance& instance : scaled_here()) {
        const auto [m, n, k] = instance.config.tile;
        Case problem = scaled_case(instance, std::max(m, instance.a_scaling.block_mn) + 5,
                                   std::max(n, 128) + 7, 3 * std::max(k, 128) + unit_of(instance));
        problem.output = data_type::fp32;
        if (problem.a_scaling.block_mn > 1) { // This instance computes the transpose.
            std::swap(problem.a_scaling, problem.b_scaling);
            std::swap(problem.m, problem.n);
            problem.c.layout = gemm_layout::column_major;
        }
        EXPECT_TRUE(passes(problem));
    }
}

TEST(ScaledProducts, PassASeededSweepOfShapesStridesSplitsGroupsAndEpilogues) {
    std::mt19937 random(22); // NOLINT(bugprone-random-generator-seed): the test must repeat
    const auto below = [&](long_index_t end) { return static_cast<int>(random() % end); };
    for (const GemmInstance& instance : scaled_here())
        for (int trial = 0; trial < 8; ++trial) {
            const ck_tile::GemmTile tile = instance.config.tile;
            const int unit = unit_of(instance), depth = std::max(tile.k, 128);
            Case problem = scaled_case(instance, 1 + below(tile.m + 20), 1 + below(160),
                                       unit * (1 + below((trial == 0 ? 1 : 5) * depth / unit)));
            problem.init = fill::random;
            problem.seed = 1 + trial;
            if (trial % 2 == 0) problem.n = (problem.n + 7) / 8 * 8;
            if (trial % 4 == 3) problem.output = data_type::fp32;
            if (instance.grouping == gemm_grouping::m) {
                const int first = below(problem.m);
                problem.group_ends = {first, first, first + 1 + below(problem.m - first)};
                problem.batch = 3;
            } else {
                problem.batch = trial % 3 == 1 ? 2 : 1;
                problem.split_k = trial == 2 || trial == 7 ? 3 : 1;
                problem.stream_k = trial == 4;
            }
            problem.persistent = instance.can_persist && trial == 6;
            for (Scaling* scaling : {&problem.a_scaling, &problem.b_scaling}) {
                const int run = instance.config.scale_words ? 4 : 1;
                if (below(2) == 0) scaling->placement.layout = gemm_layout::column_major;
                if (below(2) == 0) scaling->placement.stride = 300 + run;
                scaling->placement.misalignment = run * below(3);
            }
            if (trial == 1) problem.b_scaling.placement.batch_stride = 0;
            if (trial >= 5) {
                problem.alpha = 0.5;
                problem.beta = static_cast<float>(trial - 5);
                problem.bias = extent::column;
                problem.activation = ck_tile::gemm_activation::relu;
            }
            EXPECT_TRUE(passes(problem));
        }
}

/// Every code of a type of 8 bits or fewer that is finite.
std::vector<float> every_value(data_type type) {
    std::vector<float> values;
    for (int code = 0; code < (type == data_type::fp4 ? 16 : 256); ++code) {
        const auto byte = static_cast<std::uint8_t>(code);
        const float value = ck_tile::visit_data_type(type, [&]<class T>(std::type_identity<T>) {
            if constexpr (ck_tile::is_8bit_float_v<T>)
                return static_cast<float>(ck_tile::bit_cast<T>(byte));
            else
                return ck_tile::decode_e2m1(byte);
        });
        if (std::isfinite(value)) values.push_back(value);
    }
    return values;
}

// OCP's -0 is the NaN of FNUZ, and its largest values are beyond that format's.
TEST(ScaledProducts, KeepTheValueOfEveryCode) {
    for (const GemmInstance& instance : scaled_here()) {
        Case problem = scaled_case(instance, 256, 256, 32);
        problem.output = data_type::fp32;
        Inputs inputs = make_inputs(problem);
        std::ranges::fill(inputs.a, 0);
        std::ranges::fill(inputs.b, 0);
        const std::vector<float> a = every_value(instance.input), b = every_value(instance.b_input);
        for (std::size_t i = 0; i < 256; ++i) {
            inputs.a[i * 32 + 5] = a[i % a.size()];
            inputs.b[5 * 256 + i] = b[i % b.size()];
        }
        Harness run(problem, inputs);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST(ScaledProducts, KeepANaNInAValueOrAScaleToItsRowsAndColumns) {
    for (const GemmInstance& instance : scaled_here()) {
        const Case problem = scaled_case(instance, 12, 136, 160);
        Inputs inputs = make_inputs(problem);
        if (instance.input != data_type::fp4) inputs.a[2 * 160 + 131] = NAN;
        if (instance.b_input != data_type::fp4) inputs.b[7 * 136 + 3] = -NAN;
        inputs.a_blocks.scales.back() = inputs.b_blocks.scales.back() = NAN;
        Harness run(problem, inputs);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST(ScaledProducts, FailTheCheckWithANeighboursScales) {
    const GemmInstance instance = scaled_here().front();
    Case problem = scaled_case(instance, 8, 16, 256);
    problem.init = fill::random;
    Harness run(problem);
    run.args.a.scales.k_stride = 0;
    EXPECT_FALSE(passes(run, problem));
}

} // namespace
} // namespace gemm_example
