// Copies a matrix a tile at a time: through registers, or with -async=1 straight into LDS.
#include "ck_tile/core.hpp"
#include "common/small_example.hpp"

using namespace ck_tile;

template <bool Async>
struct Copy {
    static constexpr index_t kBlockSize = 256, kRows = 32, kColumns = 128, kVector = 8;
    static constexpr index_t kLdsBytes = Async ? kRows * kColumns * sizeof(half_t) : 0;

    CK_TILE_DEVICE void operator()(const half_t* in, half_t* out, index_t m, index_t n) const {
        constexpr auto shape = make_tuple(number<kRows>{}, number<kColumns>{});
        constexpr auto distribution = tile_distribution_encoding_pattern_2d<
            kBlockSize, kRows, kColumns, kVector,
            tile_distribution_pattern::block_raked>::make_2d_static_tile_distribution();

        const index_t across = integer_divide_ceil(n, kColumns);
        const multi_index<2> origin{get_block_id() / across * kRows,
                                    get_block_id() % across * kColumns};
        const auto from =
            make_tile_window(make_matrix_view<kVector>(in, m, n, n), shape, origin, distribution);
        const auto to = make_tile_window(make_matrix_view<kVector>(out, m, n, n), shape, origin);

        if constexpr (Async) {
            const auto lds = make_naive_tensor_view_packed<address_space_enum::lds>(
                reinterpret_cast<half_t*>(get_block_lds<kLdsBytes>()), shape, number<kVector>{});
            async_load_tile(lds, from);
            block_sync_lds_direct_load();
            store_tile(to, load_tile(lds, distribution));
        } else {
            store_tile(to, load_tile(from));
        }
    }
};

static int run(const ArgParser& flags) {
    const int m = example::read_integer(flags, "m", 1, 1 << 30);
    const int n = example::read_integer(flags, "n", 8, 1 << 22, 8);
    const bool is_async = flags.get_bool("async");
    example::require_small("-m times -n", 1.0 * m * n);
    HostTensor<half_t> x({m, n}), y({m, n});
    FillUniformDistribution<half_t>{-1, 1}(x);
    const DeviceMem in(x), out(y);

    const auto launch = [&]<class Kernel>(Kernel kernel) {
        const int blocks =
            integer_divide_ceil(m, Kernel::kRows) * integer_divide_ceil(n, Kernel::kColumns);
        return launch_kernel({.time_kernel_ = true},
                             make_kernel(kernel, blocks, Kernel::kBlockSize, 0,
                                         in.GetDeviceBuffer<half_t>(),
                                         out.GetDeviceBuffer<half_t>(), m, n));
    };
    const float milliseconds = is_async ? launch(Copy<true>{}) : launch(Copy<false>{});
    out.FromDevice(y.data());
    return example::report(check_err(y, x, "the copy differs", 0, 0), milliseconds,
                           2.0 * in.GetBufferSize());
}

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("m", "300", "rows")
        .insert("n", "520", "columns, a multiple of 8")
        .insert("async", "0", "1 loads straight into LDS");
    return example::run(flags, argc, argv, run);
}
