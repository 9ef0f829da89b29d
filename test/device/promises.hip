// promises MISTAKE: copies a matrix with CK_TILE_CHECKS, after breaking the promise that is named.
#define CK_TILE_CHECKS
#include "ck_tile/core.hpp"
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/host/launch.hpp"

#include <cstdio>
#include <string_view>

using namespace ck_tile;

struct Layout {
    index_t columns = 1000, row_stride = 1024, column_stride = 1, offset = 0, origin = 0;
    bool is_padded = false;
};

template <index_t Threads>
struct Copy {
    CK_TILE_DEVICE void operator()(float* data, Layout layout) const {
        constexpr auto distribution = tile_distribution_encoding_pattern_2d<
            Threads, 8, 128, 4,
            tile_distribution_pattern::block_raked>::make_2d_static_tile_distribution();
        const auto from = make_naive_tensor_view<address_space_enum::global>(
            data + layout.offset, make_tuple(8, layout.columns),
            make_tuple(layout.row_stride, layout.column_stride), number<4>{});
        const auto padded =
            pad_tensor_view(from, make_tuple(number<8>{}, number<128>{}), sequence<1, 1>{});
        const multi_index<2> origin{0, layout.origin};
        store_tile(
            make_tile_window(make_matrix_view<4>(data + 16384, 8, 128, 128), {0, 0}, distribution),
            layout.is_padded ? load_tile(make_tile_window(padded, origin, distribution))
                             : load_tile(make_tile_window(from, origin, distribution)));
    }
};

int main(int argc, char** argv) try {
    const std::string_view mistake = argc > 1 ? argv[1] : "";
    Layout layout;
    layout.is_padded = mistake == "padded_length";
    if (mistake.ends_with("length")) layout.columns = 1001;
    if (mistake == "row_stride") layout.row_stride = 1022;
    if (mistake == "column_stride") layout.column_stride = 2;
    if (mistake == "address") layout.offset = 1;
    if (mistake == "origin") layout.origin = 2;
    const DeviceMem memory(32768 * sizeof(float));
    auto* const data = static_cast<float*>(memory.GetDeviceBuffer());
    if (mistake == "part_of_a_warp")
        launch_kernel({}, make_kernel<256, 1>(Copy<64>{}, 1, 80, 0, data, layout));
    else
        launch_kernel({}, make_kernel<256, 1>(Copy<256>{}, 1, mistake == "threads" ? 128 : 256, 0,
                                              data, layout));
    float first = 0;
    memory.FromDevice(&first, sizeof first);
    std::puts("the kernel ended");
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
