#include "device/tiles.hpp"

#include "device/buffer.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

namespace tile_test {
namespace {

namespace runtime = ck_tile::runtime;

std::vector<float> counting(int count) {
    return tabulate<float>(count, [](int i) { return i + 1; });
}

template <class T>
std::vector<float> widened(const Buffer<T>& buffer) {
    const std::vector<T> values = buffer.read();
    return tabulate<float>(values.size(), [&](int i) { return values[i]; });
}

TEST(Views, PaddingReadsZeroAndDropsWrites) {
    constexpr int rows = 21, columns = 68, stride = 72;
    const Buffer<float> in(counting((rows - 1) * stride + columns)), out(32 * 128);
    copy_padded(in, out, rows, columns, stride);
    EXPECT_EQ(out.read(), tabulate<float>(32 * 128, [](int i) {
                  return i / 128 < rows && i % 128 < columns ? i / 128 * stride + i % 128 + 1 : 0;
              }));
    EXPECT_EQ(in.read(), tabulate<float>((rows - 1) * stride + columns,
                                         [](int i) { return i + (i % stride < columns ? 2 : 1); }));
}

TEST(Views, TensorsPastFourGibibytes) {
    // Rows 32 and 64 start at 2 and 4 GiB, and only the rows are touched.
    constexpr int rows = 70, columns = 64;
    constexpr int64_t stride = 1 << 24;
    const ck_tile::DeviceMem memory(((rows - 1) * stride + columns) * sizeof(float));
    auto* const in = memory.GetDeviceBuffer<float>();
    std::vector<float> values = counting(rows * columns);
    const auto copy_rows = [&](runtime::direction way) {
        for (int row = 0; row < rows; ++row) {
            float *to = in + row * stride, *from = &values[row * columns];
            if (way == runtime::direction::to_host) std::swap(to, from);
            runtime::check(runtime::copy(to, from, columns * sizeof(float), way), "copying a row");
        }
    };
    copy_rows(runtime::direction::to_device);
    const Buffer<float> out(80 * columns);
    copy_padded(in, out, rows, columns, stride);
    EXPECT_EQ(out.read(),
              tabulate<float>(80 * columns, [](int i) { return i < rows * columns ? i + 1 : 0; }));
    copy_rows(runtime::direction::to_host);
    EXPECT_EQ(values, tabulate<float>(rows * columns, [](int i) { return i + 2; }));
}

TEST(Views, EveryTransformInOneChain) {
    const Buffer<float> in(counting(3 * 5 * 8)), out(64 * 8);
    for (const int frozen : {2, 3}) {
        gather_transformed(in, out, frozen);
        EXPECT_EQ(out.read(), tabulate<float>(64 * 8, [&](int i) {
                      const int start = i / 32 % 6 + 1, step = i / 8 % 4, row = start + step - 2;
                      const int column = i % 8 ^ step % 2 * 4;
                      const bool inside = i < 48 * 8 && frozen < 3 && row >= 0 && row < 5;
                      return inside ? (frozen * 5 + row) * 8 + column + 1 : 0;
                  }));
    }
}

TEST(Views, BuffersCheckEachElement) {
    const Buffer<float> in(counting(250)), read(256), written(std::vector<float>(250, 1000));
    use_buffer_views(in, read, written);
    const auto value = [](int i) { return i + 4 < 250 && i / 4 != 3 ? i + 5 : -1; };
    EXPECT_EQ(read.read(), tabulate<float>(256, value));
    EXPECT_EQ(written.read(), tabulate<float>(250, [&](int i) {
                  if (i / 4 % 2 == 1) return 1000 + (i % 4 >= 2 ? value(i) : 0);
                  return i / 4 == 2 ? 1000 : value(i);
              }));
}

TEST(Update, AtomicsOfEveryType) {
    constexpr int count = 13 * 60;
    const auto ones = []<class T>(T) {
        return Buffer<T>(std::vector<T>(count, static_cast<T>(1.0F)));
    };
    const auto fp32 = ones(0.0F), largest = ones(0.0F), from_lds = ones(0.0F);
    const auto fp16 = ones(half_t{}), lone = ones(half_t{});
    const auto bf16 = ones(bf16_t{});
    const auto int32 = ones(0);
    update_atomically({fp32, fp16, bf16, int32, lone, largest, from_lds});
    const auto sums = tabulate<float>(count, [](int i) { return 1 + 3 * (i % 4) + 3; });
    EXPECT_EQ(fp32.read(), sums);
    EXPECT_EQ(widened(fp16), sums);
    EXPECT_EQ(widened(bf16), sums);
    EXPECT_EQ(widened(int32), sums);
    EXPECT_EQ(widened(lone), sums);
    EXPECT_EQ(largest.read(), tabulate<float>(count, [](int i) { return i % 4 + 2; }));
    EXPECT_EQ(from_lds.read(), tabulate<float>(count, [](int i) { return 9 * (i % 4); }));
}

TEST(AsyncLoad, OutOfRangeIsZeroOnEveryPath) {
    const auto value = [](int row, int column) {
        return row < 37 && column < 40 ? scrambled(row * 64 + column) : 0;
    };
    const Buffer<uint16_t> in(tabulate<uint16_t>(
        36 * 64 + 40, [&](int i) { return i % 64 < 40 ? value(i / 64, i % 64) : 0x7fc0; }));
    const std::string arch = runtime::current_device().traits().name;
    const int widest = arch == "gfx950" || arch == "sm_90a"     ? 16
                       : arch == "gfx1100" || arch == "gfx1201" ? 0
                                                                : 4;
    using enum AsyncCase;
    for (const AsyncCase which : {packed, padded_rows, swizzled, transformed, thread_raked}) {
        SCOPED_TRACE(static_cast<int>(which));
        const Buffer<uint16_t> plain(64 * 64), transposed(64 * 64);
        const Buffer<int> lane_bytes(1);
        load_async(which, in, plain, transposed, lane_bytes);
        EXPECT_EQ(plain.read(),
                  tabulate<uint16_t>(64 * 64, [&](int i) { return value(i / 64, i % 64); }));
        EXPECT_EQ(transposed.read(),
                  tabulate<uint16_t>(64 * 64, [&](int i) { return value(i % 64, i / 64); }));
        const bool is_scattered = which == padded_rows || which == thread_raked;
        EXPECT_EQ(lane_bytes.read()[0], is_scattered && arch != "sm_90a" ? 0 : widest);
    }
}

TEST(Transpose, BytesFromLdsInsideAndAcrossTheEdge) {
    const Buffer<uint8_t> in(tabulate<uint8_t>(32 * 64, scrambled)), out(64 * 32);
    for (const int first : {0, 5, -3}) {
        transpose_bytes(in, out, first);
        EXPECT_EQ(out.read(), tabulate<uint8_t>(64 * 32,
                                                [&](int i) {
                                                    const int row = i % 32 + first;
                                                    return row >= 0 && row < 32
                                                               ? scrambled(row * 64 + i / 32)
                                                               : 0;
                                                }))
            << "from row " << first;
    }
}

TEST(Transpose, InRegisters) {
    for (const int bytes : {1, 2, 4}) {
        const int size = 64 * 128 * bytes;
        const Buffer<uint8_t> in(tabulate<uint8_t>(size, scrambled)), out(size);
        transpose_in_registers(bytes, in, out);
        EXPECT_EQ(out.read(),
                  tabulate<uint8_t>(size,
                                    [&](int i) {
                                        return scrambled((i / bytes % 64 * 128 + i / bytes / 64) *
                                                             bytes +
                                                         i % bytes);
                                    }))
            << bytes << " bytes";
    }
}

TEST(Shuffle, BytesWhoseRunsStraddleWords) {
    const auto bytes = tabulate<uint8_t>(device_warp_size() * 36, [](int i) { return i; });
    const Buffer<uint8_t> out(bytes.size());
    reorder_triples(Buffer(bytes), out);
    EXPECT_EQ(out.read(), bytes);
}

TEST(Reductions, RowSumsOfOnes) {
    const Buffer<float> sums(4);
    sum_rows(Buffer(std::vector<float>(4 * 256, 1)), sums);
    EXPECT_EQ(sums.read(), std::vector<float>(4, 256));
    sum_rows(Buffer(counting(4 * 256)), sums);
    EXPECT_EQ(sums.read(), tabulate<float>(4, [](int row) { return row * 65536 + 128 * 257; }));
}

TEST(Reductions, RankThreeAcrossLanesAndWarps) {
    const auto x = tabulate<float>(32 * 64, [](int i) { return scrambled(i) % 1000; });
    const Buffer<float> centred(x.size()), sums(64);
    reduce_rank3(Buffer(x), centred, sums);
    EXPECT_EQ(centred.read(), tabulate<float>(32 * 64, [&](int i) {
                  const int row = i / 64;
                  const auto first = x.begin() + row * 64;
                  return (x[i] - *std::max_element(first, first + 64)) * row;
              }));
    EXPECT_EQ(sums.read(), tabulate<float>(64, [&](int column) {
                  float sum = 0;
                  for (int row = 0; row < 32; ++row) sum += x[row * 64 + column];
                  return sum;
              }));
}

TEST(Slices, MoveRowsBetweenRegisterOrders) {
    const Buffer<int> out(48 * 64);
    rotate_slices(Buffer(tabulate<int>(48 * 64, [](int i) { return i; })), out);
    EXPECT_EQ(out.read(), tabulate<int>(48 * 64, [](int i) { return (i + 16 * 64) % (48 * 64); }));
}

TEST(Primitives, ThreadsLanesAndWaits) {
    const Buffer<Primitives> buffer(256);
    use_primitives(buffer);
    const int size = device_warp_size();
    int thread = 0;
    for (const Primitives& seen : buffer.read()) {
        SCOPED_TRACE(thread);
        const int lane = thread % size, first = thread - lane;
        ASSERT_EQ(seen.warp_size, size);
        ASSERT_EQ(seen.lane, lane);
        ASSERT_EQ(seen.warp, thread / size);
        ASSERT_EQ(seen.block, 0);
        ASSERT_EQ(seen.first_wide, (first + 1) * 0x100000001ULL << 20);
        ASSERT_EQ(seen.opaque_wide, (thread + 1) * 0x100000001ULL << 20);
        ASSERT_EQ(seen.first_record.wide, seen.first_wide);
        ASSERT_EQ(seen.first_record.odd[2], first);
        ASSERT_EQ(seen.first_of_odd_lanes, lane % 2 == 1 ? first + 1 : -1);
        ASSERT_EQ(seen.rotated_double, first + (lane * 5 + 3) % size + 0.1);
        ASSERT_EQ(seen.above, first + (lane + 3) % size);
        ASSERT_EQ(seen.below, first + (lane + size - 1) % size);
        for (int bit = 0; bit < 5; ++bit) ASSERT_EQ(seen.xors[bit], (thread ^ 1 << bit) * 257);
        ASSERT_TRUE(seen.any_lane_seven && !seen.any_lane_64);
        ASSERT_EQ(seen.from_opposite_thread, 255 - thread);
        ++thread;
    }
}

TEST(Print, HostAndDeviceWriteTheSame) {
    for (const bool on_device : {false, true}) {
        testing::internal::CaptureStdout();
        print_samples(on_device);
        runtime::check(runtime::synchronize(), "printing");
        EXPECT_EQ(
            testing::internal::GetCapturedStdout(),
            "tuple<1, true, 2.5, sequence<3, 4>, [5, -6]>\n"
            "tile_distribution_encoding<sequence<2>, tuple<sequence<3, 16>>, "
            "tuple<sequence<0, 1>>, tuple<sequence<0, 1>>, sequence<1>, sequence<0>>"
            "tuple<tile_distributed_span<3>>\n"
            "tile_window{lengths: [48], origin: [8], tensor_view{buffer_view{global, data: "
            "0x1000, size: 40}, tensor_descriptor{lengths: [40], strides: [1], vectors: [4]}}, "
            "tile_distribution{lengths: [48], warp: [], lane: [2 copies, 16 along x0 by 1], "
            "slot: [3 along x0 by 16]}}\n"
            "tensor_descriptor{lengths: [5, 8], vectors: [1, 1], of: "
            "tensor_descriptor{lengths: [40], strides: [1], vectors: [4]}}\n");
    }
}

} // namespace
} // namespace tile_test
