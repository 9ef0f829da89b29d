// The softmax of each row of a matrix: one pass finds a row's largest value and sum together, and a
// second writes the results.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/reduce.hpp"
#include "common/small_example.hpp"

#include <cmath>

using namespace ck_tile;

struct Softmax {
    static constexpr index_t kBlockSize = 256, kRows = 8, kColumns = 512, kVector = 4;

    CK_TILE_DEVICE void operator()(const float* in, float* out, index_t m, index_t n) const {
        // A row stays within one warp, so its reductions need no LDS.
        constexpr auto distribution = tile_distribution_encoding_pattern_2d<
            kBlockSize, kRows, kColumns, kVector,
            tile_distribution_pattern::warp_raked>::make_2d_static_tile_distribution();
        const auto window = [&](auto* data, index_t column) {
            return make_tile_window(make_matrix_view<kVector>(data, m, n, n),
                                    {get_block_id() * kRows, column}, distribution);
        };
        const auto exp_minus = [](float x, float most) {
            return fast_exp2((x - most) * log2e_v<float>);
        };

        auto most = make_static_distributed_tensor<float>(
            reduced_distribution<decltype(distribution), 1>{});
        auto sum = most;
        set_tile(most, numeric<float>::lowest());
        for (index_t column = 0; column < n; column += kColumns) {
            auto x = load_tile(window(in, column));
            const index_t first = column + distribution.calculate_index()[1];
            for_each_element(x, [&](float& value, const multi_index<2>& offset) {
                if (first + offset[1] >= n) value = -numeric<float>::infinity();
            });
            const auto before = most;
            block_tile_reduce(most, x, sequence<1>{}, ReduceOp::Max{});
            block_tile_reduce_sync(most, ReduceOp::Max{});
            tile_elementwise_inout(
                [&](float& total, float old, float now) { total *= exp_minus(old, now); }, sum,
                before, most);
            block_tile_reduce(sum, tile_elementwise_in(exp_minus, x, broadcast_tile<1>(most, x)),
                              sequence<1>{}, ReduceOp::Add{});
        }
        block_tile_reduce_sync(sum, ReduceOp::Add{});

        for (index_t column = 0; column < n; column += kColumns) {
            auto x = load_tile(window(in, column));
            tile_elementwise_inout(
                [&](float& value, float top, float total) {
                    value = exp_minus(value, top) * fast_reciprocal(total);
                },
                x, broadcast_tile<1>(most, x), broadcast_tile<1>(sum, x));
            store_tile(window(out, column), x);
        }
    }
};

static int run(const ArgParser& flags) {
    const int m = example::read_integer(flags, "m", 1, 1 << 30);
    const int n = example::read_integer(flags, "n", 4, 1 << 22, 4);
    example::require_small("-m times -n", 1.0 * m * n);
    HostTensor<float> x({m, n}), y({m, n}), expected({m, n});
    // Far below zero, where padding that counted as 0 would swamp a row.
    FillUniformDistribution<float>{-110, -100}(x);
    for (int i = 0; i < m; ++i) {
        double sum = 0;
        for (int j = 0; j < n; ++j) sum += std::exp(static_cast<double>(x(i, j)));
        for (int j = 0; j < n; ++j) expected(i, j) = std::exp(static_cast<double>(x(i, j))) / sum;
    }
    const DeviceMem in(x), out(y);

    const float milliseconds = launch_kernel(
        {.time_kernel_ = true},
        make_kernel(Softmax{}, integer_divide_ceil(m, Softmax::kRows), Softmax::kBlockSize, 0,
                    in.GetDeviceBuffer<float>(), out.GetDeviceBuffer<float>(), m, n));
    out.FromDevice(y.data());
    return example::report(check_err(y, expected, "the softmax differs", 1e-5, 0), milliseconds,
                           2.0 * in.GetBufferSize());
}

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("m", "50", "rows").insert("n", "1100", "columns, a multiple of 4");
    return example::run(flags, argc, argv, run);
}
