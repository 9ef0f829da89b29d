// Transposes a matrix. `transposed` only renames a tile's dimensions; converting it back to a
// row-wise distribution moves the data, so that both the loads and the stores are whole vectors.
#include "ck_tile/core.hpp"
#include "common/small_example.hpp"

using namespace ck_tile;

struct Transpose {
    static constexpr index_t kBlockSize = 256, kTile = 64, kVector = 8;
    static constexpr index_t kLdsBytes = kTile * kTile * sizeof(half_t);

    CK_TILE_DEVICE void operator()(const half_t* in, half_t* out, index_t m, index_t n) const {
        using rows =
            decltype(tile_distribution_encoding_pattern_2d<
                     kBlockSize, kTile, kTile, kVector,
                     tile_distribution_pattern::thread_raked>::make_2d_static_tile_distribution());
        static_assert(conversion_scratch_bytes_v<half_t, transposed_distribution<rows>, rows> ==
                      kLdsBytes);

        const index_t across = integer_divide_ceil(n, kTile);
        const index_t row = get_block_id() / across * kTile,
                      column = get_block_id() % across * kTile;
        const auto from =
            make_tile_window(make_matrix_view<kVector>(in, m, n, n), {row, column}, rows{});
        const auto to =
            make_tile_window(make_matrix_view<kVector>(out, n, m, m), {column, row}, rows{});
        store_tile(to,
                   convert_layout<rows>(transposed(load_tile(from)), get_block_lds<kLdsBytes>()));
    }
};

static int run(const ArgParser& flags) {
    const int m = example::read_integer(flags, "m", 8, 1 << 22, 8);
    const int n = example::read_integer(flags, "n", 8, 1 << 22, 8);
    example::require_small("-m times -n", 1.0 * m * n);
    HostTensor<half_t> x({m, n}), y({n, m}), expected({n, m});
    FillUniformDistribution<half_t>{-1, 1}(x);
    for (int i = 0; i < m; ++i)
        for (int j = 0; j < n; ++j) expected(j, i) = x(i, j);
    const DeviceMem in(x), out(y);

    const int blocks =
        integer_divide_ceil(m, Transpose::kTile) * integer_divide_ceil(n, Transpose::kTile);
    const float milliseconds = launch_kernel({.time_kernel_ = true},
                                             make_kernel(Transpose{}, blocks, Transpose::kBlockSize,
                                                         0, in.GetDeviceBuffer<half_t>(),
                                                         out.GetDeviceBuffer<half_t>(), m, n));
    out.FromDevice(y.data());
    return example::report(check_err(y, expected, "the transpose differs", 0, 0), milliseconds,
                           2.0 * in.GetBufferSize());
}

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("m", "200", "rows, a multiple of 8")
        .insert("n", "328", "columns, a multiple of 8");
    return example::run(flags, argc, argv, run);
}
