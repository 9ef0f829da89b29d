// Each macro makes one mistake. With none of them this file compiles.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"

using namespace ck_tile;

constexpr index_t lanes = get_warp_size<compiling_target>();

/// [rows, 16 * 4]: the lanes take factor 0 of each dimension, and the slots what `YMinor` names.
template <index_t LaneRows = lanes / 16, class YMinor = sequence<1, 1>>
CK_TILE_DEVICE constexpr auto distribution() {
    return make_static_tile_distribution(
        tile_distribution_encoding<
            sequence<>, tuple<sequence<LaneRows, 16 / LaneRows>, sequence<16, 4>>,
            tuple<sequence<1, 2>>, tuple<sequence<0, 0>>, sequence<1, 2>, YMinor>{});
}

__global__ void kernel(float* data) {
    const auto view = make_matrix_view<4>(data, 64, 64, 64);
    constexpr auto shape = make_tuple(number<16>{}, number<64>{});
    const auto window = make_tile_window(view, shape, {0, 0}, distribution());
    const auto tile = load_tile(window);
    [[maybe_unused]] constexpr auto other = tile_distribution_encoding_pattern_2d<
        lanes, 16, 64, 1,
        tile_distribution_pattern::warp_raked>::make_2d_static_tile_distribution();
    store_tile(window, tile);

#if defined(UNCOVERED_WINDOW)
    load_tile(
        make_tile_window(view, make_tuple(number<32>{}, number<64>{}), {0, 0}, distribution()));
#elif defined(OTHER_SHAPE)
    store_tile(make_tile_window(view, make_tuple(number<64>{}, number<16>{}), {0, 0}), tile);
#elif defined(OTHER_DISTRIBUTION)
    store_tile(make_tile_window(window, other), tile);
#elif defined(OTHER_ELEMENT)
    store_tile(window, cast_tile<half_t>(tile));
#elif defined(UNCLAIMED_FACTOR)
    load_tile(make_tile_window(
        view, shape, {0, 0},
        make_static_tile_distribution(
            tile_distribution_encoding<
                sequence<>, tuple<sequence<16>, sequence<lanes / 16, 2, 512 / lanes>>,
                tuple<sequence<1, 2>>, tuple<sequence<0, 0>>, sequence<2>, sequence<2>>{})));
#elif defined(FACTOR_CLAIMED_TWICE)
    load_tile(make_tile_window(window, distribution<lanes / 16, sequence<1, 0>>()));
#elif defined(NO_SUCH_FACTOR)
    load_tile(make_tile_window(window, distribution<lanes / 16, sequence<1, 2>>()));
#elif defined(TOO_FEW_LANES)
    load_tile(make_tile_window(window, distribution<1>()));
#elif defined(OTHER_WARP_SIZE)
    load_tile(make_tile_window(window, distribution<128 / lanes>()));
#elif defined(TOO_MUCH_LDS)
    get_block_lds<256 * 1024>();
#elif defined(UNSUPPORTED_WARP_GEMM)
    using gemm = WarpGemmDispatcher<half_t, half_t, float, 4, 64, 16, false>;
    gemm{}(gemm::AWarpTensor{}, gemm::BWarpTensor{});
#elif defined(COUNT_OUT_OF_RANGE)
    s_waitcnt<64>();
#elif defined(SLICE_ACROSS_LANES)
    get_slice_tile(tile, sequence<0, 0>{}, sequence<16, 32>{});
#elif defined(SHUFFLE_ACROSS_LANES)
    auto shuffled = make_static_distributed_tensor<float>(other);
    shuffle_tile(shuffled, tile);
#elif defined(CONVERSION_WITHOUT_SCRATCH)
    using rows =
        decltype(tile_distribution_encoding_pattern_2d<
                 256, 32, 32, 4,
                 tile_distribution_pattern::block_raked>::make_2d_static_tile_distribution());
    convert_layout<rows>(transposed(make_static_distributed_tensor<float>(rows{})));
#elif defined(DIMENSION_LEFT_OUT)
    transform_tensor_view(view, make_tuple(make_pass_through_transform(64)),
                          make_tuple(sequence<0>{}), make_tuple(sequence<0>{}));
#elif defined(TF32_AS_STORAGE)
    make_matrix_view(reinterpret_cast<tf32_t*>(data), 64, 64, 64);
#elif defined(NO_SUCH_DIMENSION)
    block_tile_reduce<float>(tile, sequence<2>{}, [](float x, float y) { return x + y; }, 0);
#elif defined(REDUCTION_WITHOUT_SCRATCH)
    const auto add = [](float x, float y) { return x + y; };
    auto column_sums = block_tile_reduce<float>(
        make_static_distributed_tensor<float>(
            tile_distribution_encoding_pattern_2d<
                256, 32, 32, 4,
                tile_distribution_pattern::block_raked>::make_2d_static_tile_distribution()),
        sequence<0>{}, add, 0);
    block_tile_reduce_sync(column_sums, add);
#elif defined(TRANSPOSED_VECTOR)
    transposed(
        static_distributed_tensor<float, reduced_distribution<decltype(distribution()), 1>>{});
#elif defined(NOT_PRINTABLE)
    print(dim3{});
#endif
}
