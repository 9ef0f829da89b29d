// Every source arrives whole through every transport that can move it, beside a side load.
#include "pipeline/walks.hpp"

#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/gemm/config.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string_view>

namespace walks {
namespace {

using ck_tile::DeviceMem, ck_tile::half_t;

std::vector<half_t> small_integers(int count) {
    std::mt19937 random(count);
    std::vector<half_t> values(count);
    for (half_t& value : values)
        value = static_cast<half_t>(static_cast<float>(1 + random() % 200));
    return values;
}

/// `element(row, column)` is what the source stands for, inside its edges.
void expect_sums(source from, ring through, Walk walk, const std::vector<half_t>& data,
                 const std::vector<std::int32_t>& indices,
                 const std::function<float(int, int)>& element) {
    const bool goes_down = from == source::paged;
    walk.steps = ((goes_down ? walk.rows - walk.first : walk.columns) + tile - 1) / tile;
    std::vector<float> weights(static_cast<std::size_t>(tile) * walk.steps),
        sums(std::size_t{tile} * tile), expected(sums);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<float>(1 + i % 37);
    for (int step = 0; step < walk.steps; ++step)
        for (int i = 0; i < tile * tile; ++i) {
            const int row = walk.first + i / tile + (goes_down ? step * tile : 0);
            const int column = i % tile + (goes_down ? 0 : step * tile);
            if (row < walk.rows && column < walk.columns)
                expected[i] += 2 * weights[i / tile * walk.steps + step] * element(row, column);
        }

    const DeviceMem data_device(data), indices_device(indices), weights_device(weights),
        sums_device(sums);
    walk.data = data_device.GetDeviceBuffer<half_t>();
    walk.indices = indices_device.GetDeviceBuffer<std::int32_t>();
    walk.weights = weights_device.GetDeviceBuffer<float>();
    walk.sums = sums_device.GetDeviceBuffer<float>();
    const ck_tile::status outcome = run(from, through, walk);
    if (std::string_view(outcome.message()).ends_with("lacks this transport"))
        GTEST_SKIP() << outcome.message();
    ASSERT_TRUE(outcome.ok()) << outcome.message();
    sums_device.FromDevice(sums.data());
    EXPECT_EQ(sums, expected) << walk.rows << " x " << walk.columns;
}

void expect_gathered(ring through) {
    Walk walk{};
    walk.stored_rows = 90, walk.stride = 400, walk.rows = 61, walk.first = 3;
    const std::vector<half_t> data = small_integers(walk.stored_rows * walk.stride);
    std::vector<std::int32_t> indices(walk.rows);
    for (int i = 0; i < walk.rows; ++i) indices[i] = i * 31 % 50;
    indices[5] = -1, indices[6] = 89, indices[7] = 90, indices[60] = 0x7fffffff;
    for (const int columns : {8, 128, 392}) {
        walk.columns = columns;
        expect_sums(source::gathered, through, walk, data, indices,
                    [&](int row, int column) -> float {
                        const int stored = indices[row];
                        if (stored < 0 || stored >= walk.stored_rows) return 0;
                        return data[stored * walk.stride + column];
                    });
    }
}

void expect_paged(ring through) {
    for (const int page_rows : {16, 48})
        for (const int whole_rows : {32, 144, 496}) {
            Walk walk{};
            walk.stored_rows = 576, walk.stride = 72, walk.page_rows = page_rows;
            walk.columns = 56, walk.first = 16, walk.begin = whole_rows == 144 ? 37 : 0;
            // The copy engine delivers the whole of a box that has begun.
            walk.rows = whole_rows - (through == ring::bulk_and_direct ? 0 : 5);
            const int pages = walk.stored_rows / page_rows;
            const std::vector<half_t> data = small_integers(walk.stored_rows * walk.stride);
            std::vector<std::int32_t> table((walk.rows + page_rows - 1) / page_rows);
            for (int i = 0; i < std::ssize(table); ++i) table[i] = (i * 7 + 3) % pages;
            if (table.size() > 5) table[2] = -1, table[4] = pages;
            expect_sums(
                source::paged, through, walk, data, table, [&](int row, int column) -> float {
                    const int page = table[row / page_rows];
                    if (page < 0 || page >= pages || row < walk.begin / 16 * 16) return 0;
                    return data[(page * page_rows + row % page_rows) * walk.stride + column];
                });
        }
}

TEST(GatheredRows, ArriveThroughRegisters) { expect_gathered(ring::registers); }
TEST(GatheredRows, ArriveDirectlyBesideAStagedLoad) { expect_gathered(ring::direct_and_registers); }

TEST(Pages, ArriveThroughRegisters) { expect_paged(ring::registers); }
TEST(Pages, ArriveDirectly) { expect_paged(ring::direct); }
TEST(Pages, ArriveByTheCopyEngineBesideADirectLoad) { expect_paged(ring::bulk_and_direct); }
TEST(Pages, MayBeReadInAPingPongMatrixPhase) { expect_paged(ring::ping_pong); }
TEST(Pages, MayReachAPingPongThroughRegisters) { expect_paged(ring::ping_pong_registers); }

// GEMM's own tests take them through registers.
TEST(PreshuffledRows, ArriveDirectly) {
    Walk walk{};
    walk.rows = 70, walk.columns = 300, walk.first = 16;
    walk.stride = static_cast<int>(ck_tile::gemm_preshuffled_size(walk.columns, 1, 2));
    const std::vector<half_t> plain = small_integers(walk.rows * walk.columns);
    std::vector<half_t> data(ck_tile::gemm_preshuffled_size(walk.columns, walk.rows, 2));
    for (int i = 0; i < std::ssize(plain); ++i)
        data[ck_tile::gemm_preshuffled_offset(i % walk.columns, i / walk.columns, walk.columns,
                                              2)] = plain[i];
    expect_sums(source::preshuffled, ring::direct, walk, data, {0},
                [&](int row, int column) -> float { return plain[row * walk.columns + column]; });
}

TEST(Sources, AreRefusedByTheRuleThatTheyBreak) {
    const std::int32_t index = 0;
    Walk walk{};
    walk.rows = walk.page_rows = 24;
    EXPECT_STREQ(run(source::gathered, ring::registers, walk).message(),
                 "gathered rows: indices is null");
    walk.indices = &index;
    EXPECT_STREQ(run(source::paged, ring::registers, walk).message(),
                 "paged rows: pool.rows is 24, but a page has a positive multiple of 16 rows");
    walk.stored_rows = walk.page_rows = 1 << 20;
    EXPECT_STREQ(run(source::paged, ring::registers, walk).message(),
                 "paged rows: pool.inner_stride is 0, but it must be positive");
    walk.stride = 1024;
    EXPECT_STREQ(run(source::gathered, ring::registers, walk).message(),
                 "row stride 1024: it must not be negative, and a gathered matrix of 1048576 rows "
                 "must span less than 2 GiB");
}

} // namespace
} // namespace walks
