// Grouped products of random shapes, with random groups.
#include "gemm/support.hpp"

#include <random>

namespace gemm_example {
namespace {

using ck_tile::gemm_grouping;

void sweep(gemm_grouping along) {
    std::mt19937 random(5); // NOLINT(bugprone-random-generator-seed): the test must repeat
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    const std::vector<GemmInstance> instances = instances_here(all_instances(), along);
    ASSERT_FALSE(instances.empty());
    for (const GemmInstance& instance : instances)
        for (std::uint32_t seed = 1; seed <= 6; ++seed) {
            const ck_tile::GemmTile tile = instance.config.tile;
            const bool along_m = along == gemm_grouping::m;
            std::vector<std::int32_t> ends(1 + below(6));
            int end = 0;
            for (std::int32_t& each : ends) {
                if (below(3) != 0) end += below(along_m ? tile.m + 20 : 3 * tile.k);
                each = end;
            }
            const int unit = instance.alignment < 16 ? 1 : 16;
            const auto side = [&](int most) { return unit * (1 + below(most / unit)); };
            const int length = end + 1 + below(8), n = side(tile.n + 32);
            Case problem = along_m ? case_for(instance, length, n, side(3 * tile.k))
                                   : case_for(instance, side(tile.m + 32), n, length);
            problem.batch = std::ssize(ends);
            problem.grouping = along;
            problem.group_ends = ends;
            problem.init = fill::random;
            problem.seed = seed;
            problem.persistent = instance.can_persist && below(2) == 0;
            if (below(3) == 0) problem.output = data_type::fp32;
            if (below(3) == 0) problem.bias = extent::column;
            EXPECT_TRUE(passes(problem));
        }
}

TEST(Groups, PassASeededSweepAlongM) { sweep(gemm_grouping::m); }
TEST(Groups, PassASeededSweepAlongK) { sweep(gemm_grouping::k); }

} // namespace
} // namespace gemm_example
