// A side load, a page table and a list of rows leave a loop's loads in flight.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"

using namespace ck_tile;

constexpr target gpu = target::gfx950;
constexpr load_method direct = load_method::direct;
using Product = BlockGemm<gpu, bf16_t, bf16_t, BlockGemmConfig{128, 64, 128, 8}>;
using LoadA =
    OperandLoader<Product, OperandLoaderConfig{.operand = gemm_operand::a, .method = direct}>;
using LoadB =
    OperandLoader<Product, OperandLoaderConfig{.operand = gemm_operand::b, .method = direct}>;

template <class Tile>
__device__ void keep(float* out, const Tile& c) {
    store_tile(make_tile_window(make_matrix_view(out, 256, 256, 256), c.get_lengths(), {0, 0}), c);
}

// clang-format off
// CHECK-LABEL: scaled:
// CHECK:       Loop Header
// CHECK-NOT:   vmcnt(0)
// CHECK:       s_waitcnt vmcnt(7) lgkmcnt(0)
// CHECK-NOT:   vmcnt
// CHECK-COUNT-16: v_mfma
// clang-format on
extern "C" __global__ __launch_bounds__(512) void scaled(LoadA::source a_rows, LoadB::source b_rows,
                                                         matrix_batch<const float> row_scales,
                                                         index_t steps, float* out) {
    using Scales = tile_loader<
        gpu, float,
        loader_config{
            .rows = 128, .columns = 1, .along = 1, .warps = 8, .method = direct, .alignment = 4}>;
    using Ring = stage_ring<3, LoadA, LoadB, Scales>;
    LoadA a(a_rows, {});
    LoadB b(b_rows, {});
    Scales scales(row_scales, {});
    Ring ring(get_block_lds<Ring::lds_bytes>());
    const Product product;
    Product::c_tile c{}, part;
    const index_t first_row = Product::c_distribution::calculate_index()[0];
    ring.prime(a, b, scales);
    for (index_t step = 0; step < steps; ++step) {
        const auto tiles = ring.acquire(a, b, scales);
        ring.fill(a, b, scales);
        product.multiply(part, tiles[number<0>{}], tiles[number<1>{}]).wait();
        for_each_element(part, [&](float& x, auto at) {
            x *= load_element(tiles[number<2>{}], {first_row + at[0], 0});
        });
        tile_elementwise_inout([](float& sum, float x) { sum += x; }, c, part);
        ring.release();
    }
    ring.drain();
    keep(out, c);
}

// clang-format off
// CHECK-LABEL: paged:
// CHECK:       Loop Header
// CHECK-NOT:   {{vmcnt|v_readfirstlane}}
// CHECK-COUNT-2: buffer_load_dwordx4 {{.*}} lds
// CHECK-NOT:   {{vmcnt|v_readfirstlane}}
// CHECK:       s_waitcnt vmcnt(2) lgkmcnt(0)
// CHECK:       s_setprio 1
// CHECK-COUNT-16: v_mfma
// CHECK:       s_setprio 0
// clang-format on
extern "C" __global__ __launch_bounds__(512) void paged(paged_rows<const bf16_t> cache,
                                                        const Product::a_tile* queries,
                                                        index_t steps, float* out) {
    using Keys = OperandLoader<Product,
                               OperandLoaderConfig{
                                   .operand = gemm_operand::b, .walks_k = false, .method = direct},
                               paged_rows<const bf16_t>>;
    using Ring = ping_pong_ring<ping_pong_config{3}, Keys>;
    const Product::a_tile q = opaque(queries[get_thread_id()]);
    Keys keys(cache, {.inner = get_block_id()});
    Ring ring(get_block_lds<Ring::lds_bytes>());
    Product::c_tile c{};
    ring.prime(steps, keys);
    do {
        const auto k = Product::load_b(ring.acquire(keys)[number<0>{}]);
        ring.fill(keys);
        ring.matrix_phase([&] { return Product{}.mma(c, q, k); });
        ring.release();
    } while (ring.has_steps());
    ring.drain();
    keep(out, c);
}

constexpr gemm_layout by_rows = gemm_layout::row_major, by_columns = gemm_layout::column_major;

struct Gathering : GemmPolicy<gpu, bf16_t, by_rows, by_columns,
                              resolve_gemm_config<gpu, bf16_t>({}, by_rows, by_columns)> {
    template <class Gemm, load_method Method>
    using ALoader =
        OperandLoader<Gemm, OperandLoaderConfig{.operand = gemm_operand::a, .method = Method},
                      gathered_rows<const bf16_t>>;
};

// clang-format off
// CHECK-LABEL: gathered:
// CHECK:       Loop Header
// CHECK-NOT:   {{vmcnt|global_load|s_load}}
// CHECK:       s_waitcnt vmcnt(8) lgkmcnt(0)
// CHECK-NOT:   {{vmcnt|global_load|s_load}}
// CHECK:       s_waitcnt vmcnt(8) lgkmcnt(0)
// clang-format on
extern "C" __global__ __launch_bounds__(512) void gathered(gathered_rows<const bf16_t> a,
                                                           matrix_batch<const bf16_t> b,
                                                           float* out) {
    using Pipeline = PingPongGemmPipeline<Gathering>;
    Pipeline pipeline(get_block_lds<Pipeline::kLdsBytes>());
    keep(out, pipeline(a, b, {.row = 0, .column = 0, .k_begin = 0, .k_end = b.columns}));
}
