#include "device/conversions.hpp"

#include "ck_tile/core/layout/conversion_plan.hpp"
#include "device/buffer.hpp"
#include "layout/random_maps.hpp"

#include <gtest/gtest.h>

#include <set>

namespace tile_test {
namespace {

/// Every thread's slots, each holding a mark of its element.
std::vector<unsigned char> marks(const layout_test::digit_map& map, int bytes) {
    const int slots = map.slots.size(), threads = map.lanes.size() * map.warps.size();
    return tabulate<unsigned char>(threads * slots * bytes, [&](int i) {
        return scrambled(layout_test::element_number(map, i / bytes / slots, i / bytes % slots)) >>
               8 * (i % bytes);
    });
}

TEST(ConvertLayout, RandomPairsKeepEveryCopyOfEveryValue) {
    std::set<ck_tile::layout_conversion> ways;
    for (int i = 0; i < conversion_seed_count; ++i) {
        const int seed = first_conversion_seed + i, bytes = conversion_element_bytes(seed);
        const auto [from, to] = layout_test::random_pair(seed, device_warp_size());
        const auto expected = marks(to, bytes);
        const Buffer<unsigned char> in(marks(from, bytes)), out(expected.size());
        convert_random_pair(seed, from.warps.size(), in, out);
        EXPECT_EQ(out.read(), expected) << "seed " << seed;
        ways.insert(ck_tile::detail::plan_conversion(from, to));
    }
    using enum ck_tile::layout_conversion;
    for (const auto way : {registers, lanes, lds}) EXPECT_TRUE(ways.contains(way));
}

} // namespace
} // namespace tile_test
