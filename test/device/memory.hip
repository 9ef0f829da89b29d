// Views, windows and memory operations, written as for CK Tile.
#include "device/launch.hpp"
#include "device/tiles.hpp"

namespace tile_test {
using namespace ck_tile;
using enum tile_distribution_pattern;
constexpr auto global = address_space_enum::global, lds = address_space_enum::lds;

template <index_t Rows, index_t Columns, index_t Vector, tile_distribution_pattern Pattern>
CK_TILE_DEVICE constexpr auto pattern() {
    return tile_distribution_encoding_pattern_2d<256, Rows, Columns, Vector,
                                                 Pattern>::make_2d_static_tile_distribution();
}

template <index_t Rows, index_t Columns>
CK_TILE_DEVICE constexpr auto shape() {
    return make_tuple(number<Rows>{}, number<Columns>{});
}

struct CopyPadded {
    CK_TILE_DEVICE void operator()(float* in, float* out, index_t rows, index_t columns,
                                   long_index_t stride) const {
        const auto in_view = pad_tensor_view(
            make_naive_tensor_view<global>(in, make_tuple(rows, columns), make_tuple(stride, 1),
                                           number<4>{}, number<1>{}),
            shape<16, 64>(), sequence<true, true>{});
        const auto lengths = in_view.get_tensor_descriptor().get_lengths();
        const auto out_view = make_naive_tensor_view_packed<global>(out, lengths, number<4>{});
        const index_t row = amd_wave_read_first_lane(get_block_id() * 16);
        auto in_window = make_tile_window(make_tile_window(in_view, shape<16, 64>(), {row, 0}),
                                          pattern<16, 64, 4, warp_raked>());
        auto out_window = make_tile_window(out_view, in_window.get_window_lengths(),
                                           in_window.get_window_origin());
        for (index_t i = 0; i < integer_divide_ceil(columns, number<64>{}); ++i) {
            decltype(load_tile(in_window)) tile;
            load_tile(tile, in_window);
            store_tile(out_window, tile);
            store_tile(in_window, tile_elementwise_in([](const auto& x) { return x + 1; }, tile));
            move_tile_window(in_window, {0, 64});
            move_tile_window(out_window, {0, number<64>{}});
        }
    }
};

void copy_padded(float* in, float* out, int rows, int columns, int64_t stride) {
    launch<CopyPadded>((rows + 15) / 16, in, out, rows, columns, stride);
}

struct GatherTransformed {
    CK_TILE_DEVICE void operator()(const float* in, float* out, index_t frozen) const {
        const auto whole =
            make_naive_tensor_view_packed<global>(in, make_tuple(3, 5, 8), number<4>{});
        // [copy, padded row, column]
        const auto padded = transform_tensor_view(
            whole,
            make_tuple(make_freeze_transform(frozen), make_replicate_transform(make_tuple(2)),
                       make_pad_transform(5, 2, 3), make_pass_through_transform(8)),
            make_tuple(sequence<0>{}, sequence<>{}, sequence<1>{}, sequence<2>{}),
            make_tuple(sequence<>{}, sequence<0>{}, sequence<1>{}, sequence<2>{}));
        // [copy, start, step, piece, element]
        const auto sliding = transform_tensor_view(
            padded,
            make_tuple(make_pass_through_transform(2),
                       make_embed_transform(make_tuple(7, 4), make_tuple(1, 1)),
                       make_unmerge_transform(make_tuple(2, number<4>{}))),
            make_tuple(sequence<0>{}, sequence<1>{}, sequence<2>{}),
            make_tuple(sequence<0>{}, sequence<1, 2>{}, sequence<3, 4>{}));
        const auto mixed = transform_tensor_view(
            sliding,
            make_tuple(make_pass_through_transform(2), make_slice_transform(7, 1, 7),
                       make_xor_transform(make_tuple(4, 2)), make_pass_through_transform(4)),
            make_tuple(sequence<0>{}, sequence<1>{}, sequence<2, 3>{}, sequence<4>{}),
            make_tuple(sequence<0>{}, sequence<1>{}, sequence<2, 3>{}, sequence<4>{}));
        const auto matrix =
            transform_tensor_view(mixed,
                                  make_tuple(make_merge_transform(make_tuple(2, 6, 4)),
                                             make_merge_transform(make_tuple(2, 4))),
                                  make_tuple(sequence<0, 1, 2>{}, sequence<3, 4>{}),
                                  make_tuple(sequence<0>{}, sequence<1>{}));
        static_assert(decltype(matrix.descriptor)::vector_length(1) == 4);
        const auto tile = load_tile(
            make_tile_window(matrix, shape<128, 8>(), {0, 0}, pattern<128, 8, 4, thread_raked>()));
        store_tile(make_tile_window(make_naive_tensor_view_packed(out, make_tuple(64, 8)),
                                    shape<128, 8>(), {0, 0}),
                   tile);
    }
};

void gather_transformed(const float* in, float* out, int frozen) {
    launch<GatherTransformed>(1, in, out, frozen);
}

struct UseBufferViews {
    CK_TILE_DEVICE void operator()(const float* in, float* read, float* written) const {
        const index_t thread = get_thread_id(), i = 4 * thread;
        const auto source = make_buffer_view<global>(in, 250, -1.0F);
        auto seen = make_buffer_view(read, 256);
        auto target = make_buffer_view<global>(written, 250);
        const auto x = source.template get<fp32x4_t>(i, 4, thread != 3);
        seen.template set<fp32x4_t>(i, 0, true, x);
        thread_buffer<float, 4> copy;
        copy.template set_as<fp32x4_t>(number<0>{}, x);
        if (thread % 2 == 0)
            target.template set<thread_buffer<float, 4>>(i, thread != 2, copy);
        else
            target.template update<memory_operation_enum::atomic_add, fp32x2_t>(
                i, 2, true, copy.template get_as<fp32x2_t>()[number<1>{}]);
    }
};

void use_buffer_views(const float* in, float* read, float* written) {
    launch<UseBufferViews>(1, in, read, written);
}

struct UpdateAtomically {
    template <index_t Vector, address_space_enum Space = global,
              memory_operation_enum Operation = memory_operation_enum::atomic_add, class T>
    CK_TILE_DEVICE static void update(T* data) {
        auto tile = make_static_distributed_tensor<float>(pattern<16, 64, 4, block_raked>());
        sweep_tile(tile, [&](auto idx) {
            const auto x =
                get_x_indices_from_distributed_indices(tile.get_tile_distribution(), idx);
            tile(idx) = x.at(number<1>{}) % 4 + get_block_id();
        });
        const auto view = make_naive_tensor_view<Space, Operation>(
            data, make_tuple(13, 60), make_tuple(60, 1), number<Vector>{}, number<1>{});
        auto window = make_tile_window(view, shape<16, 64>(), {0, 0});
        update_tile(window, cast_tile<T>(tile));
    }

    CK_TILE_DEVICE void operator()(const AtomicTargets& to) const {
        update<4>(to.fp32);
        update<4>(to.fp16);
        update<2>(to.bf16);
        update<4>(to.int32);
        update<1, address_space_enum::generic>(to.lone);
        update<2, global, memory_operation_enum::atomic_max>(to.largest);

        constexpr index_t count = 13 * 60;
        __shared__ __attribute__((aligned(16))) float storage[2 * count];
        auto* const fp16 = reinterpret_cast<half_t*>(storage + count);
        auto* const bf16 = reinterpret_cast<bf16_t*>(fp16 + count);
        for (index_t i = get_thread_id(); i < 2 * count; i += 256) storage[i] = 0;
        block_sync_lds();
        CK_TILE_NO_UNROLL
        for (index_t i = 0; i < 3; ++i) {
            update<4, lds>(storage);
            update<2, lds>(fp16);
            update<2, address_space_enum::generic>(bf16);
        }
        block_sync_lds();
        for (index_t i = get_thread_id(); i < count && get_block_id() == 0; i += 256)
            to.from_lds[i] =
                storage[i] + type_convert<float>(fp16[i]) + type_convert<float>(bf16[i]);
    }
};

void update_atomically(const AtomicTargets& targets) { launch<UpdateAtomically>(3, targets); }

/// A distribution for transposing reads: 16 lanes fetch a block 16 wide, 8 bytes each.
template <class T, index_t Rows>
CK_TILE_DEVICE constexpr auto transposing_distribution() {
    constexpr index_t Run = 8 / sizeof(T), Groups = get_warp_size() / 16, Warps = 16 / Groups;
    return make_static_tile_distribution(
        tile_distribution_encoding<
            sequence<>,
            tuple<sequence<Rows / (Run * 4), Warps / 4, Groups, Run>, sequence<4, 16 / Run, Run>>,
            tuple<sequence<2, 1>, sequence<1, 1, 2>>, tuple<sequence<0, 1>, sequence<2, 3, 1>>,
            sequence<1, 2>, sequence<0, 2>>{});
}

template <AsyncCase Case>
struct LoadAsync {
    static constexpr index_t row_stride = Case == AsyncCase::padded_rows ? 72 : 64;
    static constexpr auto order = Case == AsyncCase::thread_raked ? thread_raked
                                  : Case == AsyncCase::packed     ? warp_raked
                                                                  : block_raked;

    CK_TILE_DEVICE static auto lds_view(uint16_t* data) {
        if constexpr (Case == AsyncCase::swizzled)
            return make_lds_view<uint16_t, make_lds_layout(64, 64, 2)>(data);
        else
            return make_tensor_view<lds>(
                data, make_naive_tensor_descriptor(shape<64, 64>(), shape<row_stride, 1>(),
                                                   number<8>{}, number<1>{}));
    }

    CK_TILE_DEVICE static auto global_view(const uint16_t* in) {
        if constexpr (Case == AsyncCase::transformed)
            return transform_tensor_view(
                make_naive_tensor_view<global>(in, make_tuple(37, 5, 8), make_tuple(64, 8, 1),
                                               number<8>{}, number<1>{}),
                make_tuple(make_pass_through_transform(37), make_merge_transform(make_tuple(5, 8))),
                make_tuple(sequence<0>{}, sequence<1, 2>{}),
                make_tuple(sequence<0>{}, sequence<1>{}));
        else
            return make_matrix_view<8>(in, 37, 40, 64);
    }

    CK_TILE_DEVICE void operator()(const uint16_t* in, uint16_t* plain, uint16_t* transposed,
                                   int* lane_bytes) const {
        __shared__ __attribute__((aligned(16))) uint16_t storage[64 * 72];
        for (index_t i = get_thread_id(); i < 64 * 72; i += 256) storage[i] = 0xffff;
        block_sync_lds();

        const auto view = lds_view(storage);
        const auto window = make_tile_window(view, shape<64, 64>(), {0, 0});
        constexpr auto copy = pattern<64, 64, 8, order>();
        const auto source = make_tile_window(global_view(in), shape<64, 64>(), {0, 0}, copy);
        const auto load = [&](const auto& target) {
            async_load_tile(target, source);
            if (get_thread_id() == 0)
                *lane_bytes = async_load_bytes_v<decltype(target), decltype(source)>;
        };
        if constexpr (Case == AsyncCase::swizzled)
            load(view);
        else
            load(window);
        s_waitcnt_barrier<0>();

        const auto store = [](uint16_t* out, const auto& tile) {
            store_tile(
                make_tile_window(make_matrix_view<4>(out, 64, 64, 64), shape<64, 64>(), {0, 0}),
                tile);
        };
        store(plain, load_tile(make_tile_window(window, copy)));
        store(transposed, load_tile_transpose(
                              make_tile_window(window, transposing_distribution<uint16_t, 64>())));
    }
};

void load_async(AsyncCase which, const uint16_t* in, uint16_t* plain, uint16_t* transposed,
                int* lane_bytes) {
    static_for<0, 5>{}([&](auto each) {
        constexpr auto known = static_cast<AsyncCase>(decltype(each)::value);
        if (which == known) launch<LoadAsync<known>>(1, in, plain, transposed, lane_bytes);
    });
}

struct TransposeBytes {
    CK_TILE_DEVICE void operator()(const uint8_t* in, uint8_t* out, index_t first_row) const {
        __shared__ __attribute__((aligned(16))) uint8_t storage[32 * 64];
        for (index_t i = get_thread_id(); i < 32 * 64; i += 256) storage[i] = in[i];
        block_sync_lds();
        const auto view =
            make_naive_tensor_view_packed<lds>(storage, shape<32, 64>(), number<16>{});
        const auto tile = load_tile_transpose(make_tile_window(
            view, shape<32, 64>(), {first_row, 0}, transposing_distribution<uint8_t, 32>()));
        store_tile(make_tile_window(make_matrix_view<8>(out, 64, 32, 32), shape<64, 32>(), {0, 0}),
                   tile);
    }
};

void transpose_bytes(const uint8_t* in, uint8_t* out, int first_row) {
    launch<TransposeBytes>(1, in, out, first_row);
}

} // namespace tile_test
