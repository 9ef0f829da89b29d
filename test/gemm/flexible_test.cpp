// The flexible kernel under tilings of every kind, whichever the cost model would choose.
#include "gemm/support.hpp"

#include <random>

namespace gemm_example {
namespace {

using ck_tile::GemmTiling;

/// Runs `problem` with `tiling`, on so few compute units that a block takes several tiles.
void expect_right(Case problem, const GemmTiling& tiling) {
    const auto pad = [](Placement& matrix, long_index_t rows, long_index_t columns) {
        matrix.stride = ((matrix.layout == gemm_layout::row_major ? columns : rows) + 7) / 8 * 8;
    };
    pad(problem.a, problem.m, problem.k);
    pad(problem.b, problem.k, problem.n);
    Harness run(problem);
    run.provide_workspace(all_instances());
    ck_tile::GemmPlan plan = gemm_plan(run.args, all_instances());
    ASSERT_TRUE(plan.outcome.ok()) << plan.outcome.message();
    plan.compute_units = 5;
    plan.tiling = tiling;
    ASSERT_TRUE(plan.instance->launch(plan, nullptr).ok());
    EXPECT_EQ(run.verify().failure, "")
        << describe(problem) << " in tiles of " << tiling.m << " x " << tiling.n << ", clusters of "
        << tiling.cluster << (tiling.is_transposed ? ", transposed" : "");
}

TEST(Flexible, IsExactAtEveryWidthAndThroughEveryWayToStore) {
    std::vector<GemmInstance> instances = instances_here();
    std::erase_if(instances, [](const GemmInstance& x) { return !x.config.is_flexible; });
    if (instances.empty()) GTEST_SKIP() << "no instance is flexible";
    std::mt19937 random(7); // NOLINT(bugprone-random-generator-seed): the test must repeat
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    for (const GemmInstance& instance : instances) {
        for (int turn = 0; turn < 2 * instance.config.tile.n / GemmTiling::column_unit; ++turn) {
            const GemmTiling tiling{.m = GemmTiling::row_unit * (1 + below(2)),
                                    .n = GemmTiling::column_unit * (1 + turn / 2),
                                    .cluster = 1 + below(2),
                                    .is_transposed = turn % 2 == 1,
                                    .streams_a = below(2) == 0,
                                    .streams_b = below(2) == 0};
            int m = 1 + below(3 * tiling.m), n = tiling.n + below(2 * tiling.n);
            if (tiling.is_transposed) std::swap(m, n);
            Case problem = case_for(instance, m, below(4) == 0 ? n : (n + 7) / 8 * 8, 70);
            problem.batch = 1 + below(2);
            if (below(3) == 0) problem.bias = extent::column, problem.a_scale = extent::row;
            const int way = below(8);
            if (way == 0) problem.beta = 2;
            if (way == 1) problem.output = data_type::fp32;
            if (way == 2) problem.split_k = 2;
            expect_right(problem, tiling);
        }
    }
}

} // namespace
} // namespace gemm_example
