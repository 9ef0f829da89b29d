// The GEMM of docs/tutorial.md: C = A * transpose(B), for row-major fp16 A [m, k] and B [n, k].
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "common/small_example.hpp"

using namespace ck_tile;

template <target Target>
struct Gemm {
    using Product =
        BlockGemm<Target, half_t, half_t, BlockGemmConfig{.m = 64, .n = 64, .k = 32, .warps_m = 4}>;
    static constexpr load_method method = best_load_method(Target);
    using LoadA =
        OperandLoader<Product, OperandLoaderConfig{.operand = gemm_operand::a, .method = method}>;
    using LoadB =
        OperandLoader<Product, OperandLoaderConfig{.operand = gemm_operand::b, .method = method}>;
    using Ring = stage_ring<2, LoadA, LoadB>;

    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 4 * get_warp_size<Target>(), kLdsBytes = Ring::lds_bytes;

    struct Arguments {
        typename LoadA::source a;
        typename LoadB::source b;
        float* c;
        index_t m, n, k;
    };

    CK_TILE_DEVICE void operator()(const Arguments& args) const {
        const index_t row = blockIdx.x * 64, column = blockIdx.y * 64;
        LoadA a(args.a, {.row = row});
        LoadB b(args.b, {.row = column});
        Ring ring(get_block_lds<kLdsBytes>());
        const Product product{};
        typename Product::c_tile c{};

        ring.prime(a, b);
        for (index_t k = 0; k < args.k; k += 32) {
            const auto [a_tile, b_tile] = ring.acquire(a, b);
            ring.fill(a, b);
            product.mma(c, a_tile, b_tile).wait();
            ring.release();
        }
        ring.drain();

        const auto matrix = make_matrix_view(args.c, args.m, args.n, args.n);
        store_tile(make_tile_window(matrix, c.get_lengths(), {row, column}), c);
    }
};

static status multiply(const half_t* a, const half_t* b, float* c, int m, int n, int k) {
    return dispatch_target([&](auto device) {
        using Kernel = Gemm<decltype(device)::value>;
        typename Kernel::Arguments args{.c = c, .m = m, .n = n, .k = k};
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::LoadA>(
            args.a, matrix_batch<const half_t>{a, m, k, k}));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::LoadB>(
            args.b, matrix_batch<const half_t>{b, n, k, k}));
        const dim3 grid(integer_divide_ceil(m, 64), integer_divide_ceil(n, 64));
        return make_kernel(Kernel{}, grid, Kernel::kBlockSize, 0, args).enqueue(nullptr);
    });
}

static int run(const ArgParser& flags) {
    const int m = example::read_integer(flags, "m", 1, 4096),
              n = example::read_integer(flags, "n", 1, 4096);
    const int k = example::read_integer(flags, "k", 8, 4096, 8);
    HostTensor<half_t> a({m, k}), b({n, k});
    HostTensor<float> c({m, n});
    FillUniformDistributionIntegerValue<half_t>{-2, 2, 1}(a);
    FillUniformDistributionIntegerValue<half_t>{-2, 2, 2}(b);

    const DeviceMem left(a), right(b), out(c);
    const status outcome = multiply(left.GetDeviceBuffer<half_t>(), right.GetDeviceBuffer<half_t>(),
                                    out.GetDeviceBuffer<float>(), m, n, k);
    if (!outcome.ok()) throw std::runtime_error(outcome.message());
    out.FromDevice(c.data());
    const auto product = [&](int i, int j, int l) { return a(i, l) * b(j, l); };
    return example::report(example::holds_sums(c, m, n, k, product), 0, 0);
}

int main(int argc, char** argv) {
    ArgParser flags;
    flags.insert("m", "100", "rows of A")
        .insert("n", "75", "rows of B")
        .insert("k", "136", "a multiple of 8");
    return example::run(flags, argc, argv, run);
}
