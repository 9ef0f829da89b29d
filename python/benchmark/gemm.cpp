// The prebuilt GEMM with C linkage, for script/benchmark.py. It reaches the 8-bit types and the
// block scales, which the package's functions do not take as they are.
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "prebuilt.hpp"

#include <string_view>

using namespace ck_tile;

/// A dense matrix, as script/benchmarks/products.py describes it.
struct Matrix {
    void* data;
    const char* type;
    const float* scales; ///< Null, or A's as [k / 128][m] and B's as [n / 128][k / 128].
    bool is_row_major;

    template <class Void>
    [[nodiscard]] GemmMatrix<Void> as_argument() const {
        int index = 0;
        while (index < static_cast<int>(data_type::int32) &&
               name_of(static_cast<data_type>(index)) != std::string_view(type))
            ++index;
        return {data, static_cast<data_type>(index),
                is_row_major ? gemm_layout::row_major : gemm_layout::column_major};
    }
};

/// Returns null, or why the call failed. With `wanted`, only reports the workspace that it wants.
extern "C" const char* ck_tile_gemm(const Matrix* a, const Matrix* b, const Matrix* c,
                                    long_index_t m, long_index_t n, long_index_t k, void* workspace,
                                    std::size_t bytes, std::size_t* wanted,
                                    runtime::stream_t stream) {
    GemmArgs args{.m = m,
                  .n = n,
                  .k = k,
                  .a = a->as_argument<const void>(),
                  .b = b->as_argument<const void>(),
                  .c = c->as_argument<void>(),
                  .workspace = {workspace, bytes}};
    if (a->scales != nullptr) {
        args.a.scales = {
            .data = a->scales, .block_mn = 1, .block_k = 128, .mn_stride = 1, .k_stride = m};
        args.b.scales = {.data = b->scales, .block_mn = 128, .block_k = 128};
    }
    const GemmInstances instances = prebuilt::instances<GemmInstance>();
    thread_local status outcome;
    if (wanted != nullptr) {
        const GemmPlan plan = gemm_plan(args, instances);
        *wanted = plan.workspace_bytes;
        outcome = plan.outcome;
    } else {
        outcome = gemm(args, instances, stream);
    }
    return outcome.ok() ? nullptr : outcome.message();
}
