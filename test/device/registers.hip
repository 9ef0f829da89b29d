// Operations on register tiles, and the primitives, written as for CK Tile.
#include "ck_tile/ops/reduce.hpp"
#include "device/launch.hpp"
#include "device/tiles.hpp"

namespace tile_test {
using namespace ck_tile;

template <index_t Vector = 1, class T, class Distribution>
CK_TILE_DEVICE auto whole(T* data, Distribution distribution) {
    constexpr auto lengths = Distribution::get_lengths();
    return make_tile_window(
        make_naive_tensor_view_packed<address_space_enum::global>(data, lengths, number<Vector>{}),
        lengths, {}, distribution);
}

template <class T>
struct TransposeInRegisters {
    CK_TILE_DEVICE void operator()(const T* in, T* out) const {
        using pattern =
            tile_distribution_encoding_pattern_2d<256, 64, 128, 4,
                                                  tile_distribution_pattern::thread_raked>;
        const auto tile = load_tile(whole<4>(in, pattern::make_2d_static_tile_distribution()));
        auto flipped =
            make_static_distributed_tensor<T>(pattern::make_shuffled_2d_static_tile_distribution());
        transpose_tile2d(flipped, tile);
        store_tile(whole<4>(out, flipped.get_tile_distribution()), flipped);
    }
};

void transpose_in_registers(int bytes, const void* in, void* out) {
    static_for<0, 3>{}([&](auto power) {
        using T = detail::bits<(1 << decltype(power)::value)>;
        if (sizeof(T) == static_cast<std::size_t>(bytes))
            launch<TransposeInRegisters<T>>(1, static_cast<const T*>(in), static_cast<T*>(out));
    });
}

struct ReorderTriples {
    CK_TILE_DEVICE void operator()(const uint8_t* in, uint8_t* out) const {
        using factors = tuple<sequence<get_warp_size()>, sequence<2, 2, 3, 3>>;
        constexpr auto with_slots = []<class Order>(Order) {
            return make_static_tile_distribution(
                tile_distribution_encoding<sequence<>, factors, tuple<sequence<1>>,
                                           tuple<sequence<0>>, sequence<2, 2, 2, 2>, Order>{});
        };
        auto reordered =
            make_static_distributed_tensor<uint8_t>(with_slots(sequence<0, 2, 1, 3>{}));
        shuffle_tile(reordered, load_tile(whole(in, with_slots(sequence<0, 1, 2, 3>{}))));
        store_tile(whole(out, reordered.get_tile_distribution()), reordered);
    }
};

void reorder_triples(const uint8_t* in, uint8_t* out) { launch_warps<ReorderTriples>(1, in, out); }

struct SumRows {
    static constexpr index_t kLdsBytes = 64;

    CK_TILE_DEVICE void operator()(const float* in, float* out) const {
        constexpr auto distribution = tile_distribution_encoding_pattern_2d<
            256, 4, 256, 4,
            tile_distribution_pattern::block_raked>::make_2d_static_tile_distribution();
        auto sums =
            block_tile_reduce<float>(load_tile(whole<4>(in, distribution)), sequence<1>{},
                                     ReduceOp::Add{}, ReduceOp::Add::GetIdentityValue<float>());
        // Two warps of 32 share a row.
        static_assert(reduce_scratch_bytes_v<decltype(sums)> == (get_warp_size() == 32 ? 32 : 0));
        block_tile_reduce_sync(sums, ReduceOp::Add{}, get_block_lds<kLdsBytes>());
        store_tile(whole(out, sums.get_tile_distribution()), sums);
    }
};

void sum_rows(const float* in, float* sums) { launch<SumRows>(1, in, sums); }

struct ReduceRank3 {
    static constexpr index_t kLdsBytes = 8 * 64 * sizeof(float);

    CK_TILE_DEVICE void operator()(const float* in, float* centred, float* column_sums) const {
        constexpr index_t kLaneRows = get_warp_size() / 16, kWarps = 256 / get_warp_size();
        using Encoding = tile_distribution_encoding<
            sequence<1>, tuple<sequence<2>, sequence<kWarps, kLaneRows>, sequence<2, 16, 2>>,
            tuple<sequence<2>, sequence<2, 3>>, tuple<sequence<0>, sequence<1, 1>>,
            sequence<3, 1, 3>, sequence<0, 0, 2>>;
        constexpr auto dstr = make_static_tile_distribution(Encoding{});
        auto x = load_tile(whole<2>(in, dstr));

        auto sums = block_tile_reduce<float>(x, sequence<0, 1>{}, ReduceOp::Add{}, 0);
        static_assert(reduce_scratch_bytes_v<decltype(sums)> <= kLdsBytes);
        block_tile_reduce_sync(sums, ReduceOp::Add{}, get_block_lds<kLdsBytes>());
        store_tile(whole(column_sums, sums.get_tile_distribution()), sums);

        // A result whose distribution is written out, with the row's lanes as a replication.
        auto most = make_static_distributed_tensor<float>(make_static_tile_distribution(
            detail::make_reduce_tile_distribution_encoding(Encoding{}, sequence<2>{})));
        set_tile(most, -numeric<float>::infinity());
        const auto f_max = [](auto a, auto b) { return max(a, b); };
        block_tile_reduce(most, x, sequence<2>{}, f_max);
        block_tile_reduce_sync(most, f_max, bool_constant<false>{});

        constexpr auto spans = decltype(x)::get_distributed_spans();
        sweep_tile_span(spans[number<0>{}], [&](auto idx0) {
            sweep_tile_span(spans[number<1>{}], [&](auto idx1) {
                constexpr auto row_idx = make_tuple(idx0, idx1);
                sweep_tile_span(spans[number<2>{}], [&](auto idx2) {
                    constexpr auto idx = make_tuple(idx0, idx1, idx2);
                    const auto at =
                        get_x_indices_from_distributed_indices(x.get_tile_distribution(), idx);
                    x(idx) = (x[idx] - most[row_idx]) * (at[number<0>{}] * 16 + at[number<1>{}]);
                });
            });
        });
        store_tile(whole<2>(centred, dstr), x);
    }
};

void reduce_rank3(const float* in, float* centred, float* column_sums) {
    launch<ReduceRank3>(1, in, centred, column_sums);
}

struct RotateSlices {
    CK_TILE_DEVICE void operator()(const int* in, int* out) const {
        constexpr index_t lane_rows = get_warp_size() / 16;
        using rows = tuple<sequence<3, 16 / lane_rows, lane_rows>, sequence<16, 4>>;
        using majors = tuple<sequence<1>, sequence<1, 2>>;
        using minors = tuple<sequence<1>, sequence<2, 0>>;
        constexpr auto by_rows = make_static_tile_distribution(
            tile_distribution_encoding<sequence<>, rows, majors, minors, sequence<1, 2>,
                                       sequence<0, 1>>{});
        auto by_columns = make_static_distributed_tensor<int>(make_static_tile_distribution(
            tile_distribution_encoding<sequence<>, rows, majors, minors, sequence<2, 1>,
                                       sequence<1, 0>>{}));
        shuffle_tile(by_columns, load_tile(whole<4>(in, by_rows)));

        auto result = make_static_distributed_tensor<int>(by_rows);
        clear_tile(result);
        set_slice_tile(result, get_slice_tile(by_columns, sequence<16, 0>{}, sequence<48, 64>{}),
                       sequence<0, 0>{}, sequence<32, 64>{});
        set_slice_tile(result, get_slice_tile(by_columns, sequence<0, 0>{}, sequence<16, 64>{}),
                       sequence<32, 0>{}, sequence<48, 64>{});
        store_tile(whole<4>(out, by_rows), result);
    }
};

void rotate_slices(const int* in, int* out) { launch<RotateSlices>(1, in, out); }

struct UsePrimitives {
    CK_TILE_DEVICE void operator()(Primitives* all) const {
        constexpr index_t warp_size = get_warp_size();
        const index_t thread = get_thread_id(), lane = get_lane_id();
        const uint64_t wide = (thread + 1) * 0x100000001ULL << 20;
        const auto byte = static_cast<uint8_t>(thread);
        Primitives& seen = all[thread];
        seen.warp_size = warp_size;
        seen.lane = lane;
        seen.warp = get_warp_id();
        seen.block = get_block_id();
        seen.first_wide = amd_wave_read_first_lane(wide);
        seen.opaque_wide = opaque(wide);
        seen.first_record = amd_wave_read_first_lane(Record{wide, {1, 2, byte}});
        seen.rotated_double = warp_shuffle(thread + 0.1, (lane * 5 + 3) % warp_size);
        seen.above = bit_cast<uint8_t>(warp_shuffle_down(bit_cast<fp8_ocp_t>(byte), 3));
        seen.below = warp_shuffle_up(byte, 1);
        static_for<0, 5>{}([&](auto bit) {
            const auto mine = bit_cast<bf16_t>(static_cast<uint16_t>(thread * 257));
            seen.xors[bit] =
                bit_cast<uint16_t>(warp_shuffle_xor<(1 << decltype(bit)::value)>(mine));
        });
        seen.any_lane_seven = warp_any(lane == 7);
        seen.any_lane_64 = warp_any(lane == 64);

        __shared__ int exchange[256];
        set_warp_priority<1>();
        exchange[thread] = thread;
        schedule_group<instruction::lds_write, 1>();
        schedule_barrier();
        s_waitcnt<waitcnt_arg::kMaxVmCnt, waitcnt_arg::kMaxExpCnt, 0>();
        block_barrier();
        seen.from_opposite_thread = exchange[255 - thread];
        if (lane % 2 == 1) seen.first_of_odd_lanes = amd_wave_read_first_lane(thread);
    }
};

void use_primitives(Primitives* seen) { launch<UsePrimitives>(1, seen); }

struct PrintSamples {
    CK_TILE_HOST_DEVICE void operator()() const {
        using encoding =
            tile_distribution_encoding<sequence<2>, tuple<sequence<3, 16>>, tuple<sequence<0, 1>>,
                                       tuple<sequence<0, 1>>, sequence<1>, sequence<0>>;
        const auto view = make_naive_tensor_view_packed<address_space_enum::global>(
            reinterpret_cast<const float*>(4096), make_tuple(40), number<4>{});
        print(
            make_tuple(number<1>{}, true, bf16_t(2.5F), sequence<3, 4>{}, make_multi_index(5, -6)));
        print("\n");
        print(encoding{});
        print(make_static_tile_distribution(encoding{}).get_distributed_spans());
        print("\n");
        print(make_tile_window(view, make_tuple(number<48>{}), {8},
                               make_static_tile_distribution(encoding{})));
        print("\n");
        print(transform_tensor_descriptor(view.descriptor,
                                          make_tuple(make_unmerge_transform(make_tuple(5, 8))),
                                          make_tuple(sequence<0>{}), make_tuple(sequence<0, 1>{})));
        print("\n");
    }
};

void print_samples(bool on_device) {
    if (on_device)
        launch_kernel({}, make_kernel(PrintSamples{}, 1, 1, 0));
    else
        PrintSamples{}();
}

} // namespace tile_test
