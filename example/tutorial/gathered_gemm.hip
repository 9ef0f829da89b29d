// The gathered GEMM of docs/tutorial.md: row i of C is row tokens[i] of A times transpose(B).
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "common/small_example.hpp"

using namespace ck_tile;

template <target Target>
struct GatheredGemm {
    static constexpr index_t size = 4 * get_warp_size<Target>();
    static constexpr index_t depth = traits_of(Target).lds_bytes > 65536 ? 64 : 32;
    using Product = BlockGemm<Target, half_t, half_t, BlockGemmConfig{size, size, depth, 4, 2}>;
    static constexpr OperandLoaderConfig a_config{.operand = gemm_operand::a,
                                                  .method = best_lane_load_method(Target)};
    static constexpr OperandLoaderConfig b_config{.operand = gemm_operand::b,
                                                  .method = best_load_method(Target)};
    using LoadA = OperandLoader<Product, a_config, gathered_rows<const half_t>>;
    using LoadB = OperandLoader<Product, b_config>;
    using Ring = stage_ring<2, LoadA, LoadB>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 2 * size, kLdsBytes = Ring::lds_bytes;

    CK_TILE_DEVICE void operator()(const typename LoadA::source& a_rows,
                                   const typename LoadB::source& b_rows, float* out) const {
        const index_t row = blockIdx.x * size, column = blockIdx.y * size;
        LoadA a(a_rows, {.row = row});
        LoadB b(b_rows, {.row = column});
        Ring ring(get_block_lds<kLdsBytes>());
        const Product product{};
        typename Product::c_tile c{};
        ring.prime(a, b);
        for (index_t k = 0; k < a_rows.columns; k += depth) {
            const auto [a_tile, b_tile] = ring.acquire(a, b);
            ring.fill(a, b);
            product.mma(c, a_tile, b_tile).wait();
            ring.release();
        }
        ring.drain();
        const auto matrix = make_matrix_view<4>(out, a_rows.rows, b_rows.rows, b_rows.rows);
        store_tile(make_tile_window(matrix, c.get_lengths(), {row, column}), c);
    }
};

static int run(const ArgParser& flags) {
    const int m = 300, n = 200, rows = 97, k = example::read_integer(flags, "k", 8, 4096, 8);
    HostTensor<half_t> a({rows, k}), b({n, k});
    HostTensor<float> c({m, n});
    std::vector<int> tokens(m);
    FillUniformDistributionIntegerValue<half_t>{-2, 2, 1}(a);
    FillUniformDistributionIntegerValue<half_t>{-2, 2, 2}(b);
    for (int i = 0; i < m; ++i) tokens[i] = i * 41 % rows;

    const DeviceMem left(a), right(b), list(tokens), out(c);
    const status outcome = dispatch_target([&](auto device) {
        using Kernel = GatheredGemm<decltype(device)::value>;
        typename Kernel::LoadA::source a_rows{};
        typename Kernel::LoadB::source b_rows{};
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::LoadA>(
            a_rows, gathered_rows<const half_t>{{left.GetDeviceBuffer<half_t>(), rows, k, k},
                                                list.GetDeviceBuffer<int>(),
                                                m}));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::LoadB>(
            b_rows, matrix_batch<const half_t>{right.GetDeviceBuffer<half_t>(), n, k, k}));
        const dim3 grid(integer_divide_ceil(m, +Kernel::size),
                        integer_divide_ceil(n, +Kernel::size));
        return make_kernel(Kernel{}, grid, Kernel::kBlockSize, 0, a_rows, b_rows,
                           out.GetDeviceBuffer<float>())
            .enqueue(nullptr);
    });
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
    out.FromDevice(c.data());
    const auto product = [&](int i, int j, int l) { return a(tokens[i], l) * b(j, l); };
    return example::report(example::holds_sums(c, m, n, k, product), 0, 0);
}

int main(int argc, char** argv) {
    return example::run(ArgParser().insert("k", "136", "a multiple of 8"), argc, argv, run);
}
