// Chips are found by name, and a list of them gives each family once.
#undef CK_TILE_TARGETS
// clang-format off
#define CK_TILE_TARGETS gfx1151, gfx942,gfx11-generic,gfx10-3-generic,gfx1100 // NOLINT
// clang-format on
#include "ck_tile/core/arch/target.hpp"

#include <gtest/gtest.h>

namespace {

using namespace ck_tile;

static_assert(
    std::is_same_v<listed_targets, target_list<target::gfx1100, target::gfx942, target::gfx1030>>);

TEST(Chips, AreFoundByTheirWholeName) {
    for (const chip_traits& chip : known_chips) {
        EXPECT_EQ(find_chip(chip.name), &chip);
        EXPECT_EQ(find_chip(traits_of(chip.family).name)->family, chip.family);
    }
    EXPECT_EQ(find_chip("gfx942:sramecc+:xnack-"), find_chip("gfx942"));
    EXPECT_EQ(find_chip("gfx10_3_generic"), find_chip("gfx10-3-generic"));
    for (const char* other : {"", "gfx11", "gfx11000", "gfx908", "gfx1010", "gfx1170", "gfx1250"})
        EXPECT_EQ(find_chip(other), nullptr) << other;
}

TEST(Chips, DiesFollowTheComputeUnitsOfTheDevice) {
    const chip_traits& mi300 = *find_chip("gfx942");
    EXPECT_EQ(mi300.chiplets(304), 8);
    EXPECT_EQ(mi300.chiplets(228), 6); // MI300A
    EXPECT_EQ(mi300.chiplets(38), 1);  // one of eight partitions
    EXPECT_EQ(find_chip("gfx950")->chiplets(128), 4);
    EXPECT_EQ(find_chip("gfx1151")->chiplets(20), 1);
}

} // namespace
