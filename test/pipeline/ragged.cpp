// A list that is built on the device has every piece of every tile once, longest first.
#include "pipeline/ragged.hpp"

#include "ck_tile/host/device_memory.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace ragged {
namespace {

using namespace ck_tile;

struct Listed {
    ragged_header header;
    std::vector<Item> items, results; ///< Up to the first position that no block found.
};

Listed list(const std::vector<Sequence>& sequences, const ragged_limits& limits) {
    const auto count = static_cast<int>(sequences.size());
    const DeviceMem given(sequences), memory(ragged_list_bytes(count));
    const DeviceMem items((limits.most_items + 1) * sizeof(Item));
    const DeviceMem results((limits.most_partials + 1) * sizeof(Item));
    for (const DeviceMem* each : {&memory, &items, &results}) each->SetBytes(0xff);
    const status outcome = run({given.GetDeviceBuffer<Sequence>(), count, limits,
                                memory.GetDeviceBuffer<ragged_header>(),
                                items.GetDeviceBuffer<Item>(), results.GetDeviceBuffer<Item>()});
    EXPECT_TRUE(outcome.ok()) << outcome.message();
    const auto read = [](const DeviceMem& from) {
        std::vector<Item> found(from.GetBufferSize() / sizeof(Item));
        from.FromDevice(found.data());
        found.erase(std::ranges::find(found, -1, &Item::sequence), found.end());
        return found;
    };
    Listed listed{{}, read(items), read(results)};
    memory.FromDevice(&listed.header, sizeof listed.header);
    return listed;
}

std::vector<Sequence> skewed(int count) {
    std::mt19937 random(count);
    std::vector<Sequence> sequences(count);
    for (Sequence& each : sequences)
        each = {static_cast<int>(random() % 4), static_cast<int>(random() % 12), 64,
                1 + static_cast<int>(random() % 3)};
    sequences[count / 2] = {2, 40 * count, 64, 3};
    return sequences;
}

TEST(RaggedWork, HasEveryPieceOnceWithRoomOfItsOwn) {
    for (const int count : {1, 2, 64, 65, 300, 1024, 2100}) {
        SCOPED_TRACE(count);
        const std::vector<Sequence> sequences = skewed(count);
        const Listed listed = list(sequences, {40, 3 * count + 80, 400});
        ASSERT_EQ(std::ssize(listed.items), listed.header.items);
        ASSERT_EQ(std::ssize(listed.results), listed.header.results);

        std::vector<int> items(count), results(count), pieces(count, 1), owner(400, -1);
        for (const Item& item : listed.items) {
            ASSERT_EQ(item.number, items[item.sequence]++);
            pieces[item.sequence] = item.pieces;
        }
        for (const Item& result : listed.results) {
            ASSERT_EQ(result.number, results[result.sequence]++);
            for (int piece = 0; piece < result.pieces; ++piece) {
                int& room = owner.at(result.first_partial + result.number * result.pieces + piece);
                ASSERT_EQ(std::exchange(room, result.sequence), -1);
            }
        }
        for (int i = 0; i < count; ++i) {
            if (sequences[i].tiles == 0) continue;
            EXPECT_EQ(items[i], sequences[i].tiles * pieces[i]);
            EXPECT_EQ(results[i], pieces[i] > 1 ? sequences[i].results : 0);
        }
        EXPECT_GT(pieces[count / 2], 8);
    }
}

TEST(RaggedWork, PutsTheLongestFirstAndCutsNoneBeyondAShare) {
    const std::vector<Sequence> sequences = skewed(200);
    double share = 0, previous = 1e9;
    for (const Sequence& each : sequences) share += each.tiles * (each.steps + 1) / 40.0;
    const Listed listed = list(sequences, {40, 1000, 400});
    ASSERT_FALSE(listed.items.empty());
    for (const Item& item : listed.items) {
        const double steps = 1.0 * sequences[item.sequence].steps / item.pieces;
        EXPECT_LE(steps, share);
        EXPECT_LE(steps, previous + share / 200); // The sort has a bucket for each thread.
        previous = steps;
    }
}

TEST(RaggedWork, ThatIsBoundByMemoryTakesOneRound) {
    constexpr ragged_limits limits{100, 1000, 400, true};
    EXPECT_EQ(list(std::vector<Sequence>(15, {2, 500, 64, 1}), limits).header.items, 90);
    EXPECT_EQ(list(std::vector<Sequence>(35, {2, 500, 64, 1}), limits).header.items, 70);
    // A share is 130 steps, and a piece may be a quarter longer.
    std::vector<Sequence> uneven(21, {2, 149, 64, 1});
    uneven[7].steps = 3499;
    EXPECT_EQ(list(uneven, limits).header.items, 2 * (20 + 22));
}

TEST(RaggedWork, CutsLessToKeepItsLimits) {
    const std::vector<Sequence> one{{2, 1000, 64, 3}};
    EXPECT_GT(list(one, {100, 1000, 400}).header.items, 90);
    for (const ragged_limits& tight : {ragged_limits{100, 20, 400}, ragged_limits{100, 1000, 30}}) {
        const int items = list(one, tight).header.items;
        EXPECT_TRUE(items > 12 && items <= 20) << items;
    }
    EXPECT_EQ(list(one, {100, 2, 0}).header.items, 2);
}

TEST(RaggedWork, HasNoItemsIfEvenWholeTilesDoNotFit) {
    for (const int tiles : {3, 1 << 30}) { // Four of the latter wrap 32 bits.
        const Listed listed = list(std::vector<Sequence>(4, {tiles, 5, 1, 1}), {8, 11, 0});
        EXPECT_EQ(listed.header.items, -1);
        EXPECT_TRUE(listed.items.empty());
    }
}

} // namespace
} // namespace ragged
