// C = A B^T on dense row-major matrices, with C linkage, for script/benchmark.py.
#include "ck_tile/ops/gemm.hpp"

using namespace ck_tile;

namespace {

GemmInstances instances_for(data_type input) {
    switch (input) {
    case data_type::tf32: return gemm_instances<GemmProblem<tf32_t, float>>();
    case data_type::fp8_ocp: return gemm_instances<GemmProblem<fp8_ocp_t, bf16_t>>();
    case data_type::fp8_fnuz: return gemm_instances<GemmProblem<fp8_fnuz_t, bf16_t>>();
    default: return gemm_instances<GemmProblem<bf16_t, bf16_t>>();
    }
}

} // namespace

/// Returns null, or why the call failed. With `wanted`, only reports the workspace that it wants.
extern "C" const char* ck_tile_gemm(const void* a, const void* b, void* c, data_type input,
                                    data_type output, long_index_t m, long_index_t n,
                                    long_index_t k, GemmWorkspace workspace, std::size_t* wanted,
                                    runtime::stream_t stream) {
    thread_local status outcome;
    const GemmArgs args{.m = m,
                        .n = n,
                        .k = k,
                        .a = {a, input, gemm_layout::row_major},
                        .b = {b, input, gemm_layout::column_major},
                        .c = {c, output, gemm_layout::row_major},
                        .workspace = workspace};
    if (wanted != nullptr) {
        *wanted = gemm_workspace_bytes(args, instances_for(input));
        return nullptr;
    }
    outcome = gemm(args, instances_for(input), stream);
    return outcome.ok() ? nullptr : outcome.message();
}
