// The order of tiles, and how stream-K shares their steps among blocks.
#include "ck_tile/core/pipeline/work/paired_work.hpp"
#include "ck_tile/core/pipeline/work/tile_work.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace {

using namespace ck_tile;

TEST(TileOrder, KeepsAChipletsTilesTogether) {
    // One chiplet's 32 tiles of a 16 x 16 grid need 12 panels of A and B, where row order needs 18.
    const tile_work work{{16, 16}, 1, {}, 8};
    std::set<index_t> rows, columns;
    for (index_t block = 3; block < 256; block += 8) {
        rows.insert(work[block].tile.m);
        columns.insert(work[block].tile.n);
    }
    EXPECT_EQ(rows.size() + columns.size(), 12U);
}

TEST(TileOrder, GivesEachOfADevicesChipletsARun) {
    for (index_t chiplets = 1; chiplets <= 8; ++chiplets) {
        const tile_work work{{7, 11, 2}, 1, {}, chiplets};
        index_t position = 0;
        for (index_t chiplet = 0; chiplet < chiplets; ++chiplet)
            for (index_t block = chiplet; block < work.size(); block += chiplets) {
                const tile_index got = work[block].tile, wanted = work.order[position++];
                EXPECT_TRUE(got.m == wanted.m && got.n == wanted.n && got.slice == wanted.slice)
                    << "block " << block << " on " << chiplets << " chiplets";
            }
    }
}

TEST(PairedWork, GivesEveryTileToOneBlock) {
    for (const grouped_order order : {grouped_order{1, 5, 1}, {12, 7, 4}, {9, 1, 3}, {40, 6, 40}})
        for (index_t blocks = 1; blocks <= order.size(); ++blocks) {
            for (const bool has_pairs : {true, false}) {
                const paired_work work(order, blocks, has_pairs);
                std::vector<int> visits(order.size());
                for (index_t block = 0; block < blocks; ++block)
                    for (index_t round = 0; work.take(round, block) >= 0; ++round)
                        ++visits.at(work.take(round, block));
                EXPECT_EQ(std::ranges::count(visits, 1), order.size()) << blocks << " blocks";
            }
        }
}

/// Checks that every step and every partial result is taken once. Returns the most steps of a
/// block.
index_t busiest_block(const tile_work& work, index_t blocks) {
    const tile_order& order = work.order;
    std::vector<int> steps(static_cast<std::size_t>(order.size()) * work.steps),
        partials(work.cut.size());
    const auto number = [&](tile_index x) {
        return (x.slice * order.tiles_m + x.m) * order.tiles_n + x.n;
    };
    index_t most = 0;
    for (index_t block = 0; block < blocks; ++block) {
        index_t taken = 0;
        for (index_t at = block; at < work.size(); at = work.next(at, blocks)) {
            const work_item item = work[at];
            EXPECT_TRUE(item.tile.m < order.tiles_m && item.tile.n < order.tiles_n &&
                        item.first_step < item.end_step && item.end_step <= work.steps);
            for (index_t step = item.first_step; step < item.end_step; ++step, ++taken)
                ++steps.at(number(item.tile) * work.steps + step);
            if (item.partial < 0) continue;
            ++partials.at(item.partial);
            EXPECT_EQ(number(item.tile),
                      number(order[work.whole_tiles() + item.partial / work.cut.pieces]));
        }
        most = max(most, taken);
    }
    EXPECT_EQ(std::ranges::count(steps, 1), std::ssize(steps));
    EXPECT_EQ(std::ranges::count(partials, 1), std::ssize(partials));
    return most;
}

TEST(StreamK, TakesEveryStepOnceAndSharesThemNearlyEvenly) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
    const auto up_to = [&](int most) { return static_cast<index_t>(1 + random() % most); };
    for (int i = 0; i < 400; ++i) {
        const tile_order order{up_to(19), up_to(9), up_to(2)};
        const index_t steps = up_to(70), blocks = up_to(140);
        SCOPED_TRACE(testing::Message()
                     << order.size() << " tiles of " << steps << " on " << blocks);
        const tile_work work{order, steps, plan_stream_k(order.size(), steps, blocks),
                             1 + blocks % 8};
        const index_t whole_steps = order.size() / blocks * steps;
        const double even_share = 1.0 * (order.size() % blocks) * steps / blocks;
        EXPECT_LE(busiest_block(work, blocks), whole_steps + even_share * 4 / 3 + 1);
        // Any grid takes them all, and so does a cut into fewer pieces.
        busiest_block(work, up_to(300));
        const index_t most = 1 + up_to(4);
        const stream_k few = plan_stream_k(order.size(), steps, blocks, most);
        EXPECT_LE(few.pieces, most);
        busiest_block({order, steps, few}, blocks);
    }
}

} // namespace
