// Batches that divide M or K among them, at places held in device memory.
#include "gemm/support.hpp"

#include <climits>
#include <random>

namespace gemm_example {
namespace {

using ck_tile::gemm_grouping;

std::vector<GemmInstance> grouped_here(gemm_grouping along) {
    std::vector<GemmInstance> here = instances_here(all_instances(), along);
    if (here.empty()) throw std::runtime_error("no grouped instance was built for this device");
    return here;
}

/// `length` is the grouped dimension's. The others span more than one tile if `is_wide`.
Case grouped_case(const GemmInstance& instance, long_index_t length,
                  const std::vector<std::int32_t>& ends, bool is_wide = false) {
    const ck_tile::GemmTile tile = instance.config.tile;
    const long_index_t unit = instance.alignment < 16 ? 3 : 16, n = unit + (is_wide ? tile.n : 0);
    Case problem = instance.grouping == gemm_grouping::m
                       ? case_for(instance, length, n, unit + (is_wide ? 2 * tile.k : 0))
                       : case_for(instance, unit + (is_wide ? tile.m : 0), n, length);
    problem.batch = std::ssize(ends);
    problem.grouping = instance.grouping;
    problem.group_ends = ends;
    return problem;
}

class Groups : public testing::TestWithParam<gemm_grouping> {};
INSTANTIATE_TEST_SUITE_P(Along, Groups, testing::Values(gemm_grouping::m, gemm_grouping::k),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST_P(Groups, MayBeEmptyOddWholeOrLongerThanATile) {
    for (const GemmInstance& instance : grouped_here(GetParam())) {
        const ck_tile::GemmTile tile = instance.config.tile;
        const int step = GetParam() == gemm_grouping::m ? tile.m : 2 * tile.k;
        Case problem =
            grouped_case(instance, 2 * step + 20, {0, 1, 1, step + 1, 2 * step + 13}, true);
        problem.init = fill::random;
        EXPECT_TRUE(passes(problem));
    }
}

TEST_P(Groups, MayOutnumberTheLanes) {
    const GemmInstance instance = grouped_here(GetParam()).front();
    std::vector<std::int32_t> ends(GetParam() == gemm_grouping::m ? 300 : 67);
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat
    for (std::size_t i = 1; i < ends.size(); ++i)
        ends[i] = ends[i - 1] + (random() % 24 == 0 || i + 2 == ends.size() ? 3 : 0);
    EXPECT_TRUE(passes(grouped_case(instance, ends.back(), ends)));
}

TEST_P(Groups, HaveTheWholeEpilogueWithAnInputOfTheirOwn) {
    for (const GemmInstance& instance : grouped_here(GetParam())) {
        Case problem = grouped_case(instance, 40, {7, 7, 33});
        problem.beta = 2;
        problem.a_scale = extent::row;
        problem.b_scale = extent::tensor;
        problem.bias = extent::column;
        problem.activation = ck_tile::gemm_activation::silu;
        problem.persistent = instance.can_persist;
        EXPECT_TRUE(passes(problem));
    }
}

TEST_P(Groups, AreKeptInOrderAndInBoundsWhateverTheirEnds) {
    const GemmInstance instance = grouped_here(GetParam()).front();
    for (const std::vector<std::int32_t>& ends :
         {std::vector<std::int32_t>{-4, 9, 3, 20, INT_MIN, 31}, {5, INT_MAX, 7}, {0, 0}})
        EXPECT_TRUE(passes(grouped_case(instance, 30, ends)));
}

TEST_P(Groups, KeepANeighboursNaNToItself) {
    for (const GemmInstance& instance : grouped_here(GetParam())) {
        const Case problem = grouped_case(instance, 21, {5, 6, 21});
        Inputs inputs = make_inputs(problem);
        inputs.a[GetParam() == gemm_grouping::m ? 5 * problem.k : 5] = NAN;
        Harness run(problem, inputs);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST_P(Groups, AreRefusedByName) {
    const GemmInstance instance = grouped_here(GetParam()).front();
    const Harness run(grouped_case(instance, 16, {4, 16}));
    const auto refuses = [&](const char* message, auto change) {
        ck_tile::GemmArgs args = run.args;
        change(args);
        const std::string said = gemm(args, {&instance, 1}).message();
        EXPECT_NE(said.find(message), std::string::npos) << said;
    };
    refuses("groups.ends is null", [](auto& args) { args.groups.ends = nullptr; });
    refuses("groups.along is none", [](auto& args) { args.groups.along = gemm_grouping::none; });
    refuses("which no instance has", [](auto& args) { args.groups = {}; });
    refuses("split_k must be 0 or 1", [](auto& args) { args.split_k = 2; });
    refuses("share that matrix", [](auto& args) { args.a.batch_stride = 256; });
    refuses("a.layout", [](auto& args) {
        args.a.layout = args.a.layout == gemm_layout::row_major ? gemm_layout::column_major
                                                                : gemm_layout::row_major;
    });
    for (const double value : run.output()) EXPECT_TRUE(std::isnan(value));
}

TEST(GroupsAlongK, AreZerosWithoutAnyRows) {
    EXPECT_TRUE(passes(grouped_case(grouped_here(gemm_grouping::k).front(), 0, {0, 0})));
}

} // namespace
} // namespace gemm_example
