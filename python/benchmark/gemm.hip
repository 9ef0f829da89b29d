// C = A B^T on dense row-major matrices, with C linkage, for script/benchmark.py. These are the
// kernels that `gemm<Problem>` gives a C++ caller, some of which the package does not have.
#include "ck_tile/ops/gemm.hpp"

#include <string_view>

using namespace ck_tile;

namespace {

template <class Input, class Output>
status multiply(GemmArgs args, std::size_t* wanted, runtime::stream_t stream) {
    args.a.type = args.b.type = data_type_of<Input>;
    args.c.type = data_type_of<Output>;
    if (wanted == nullptr) return gemm<GemmProblem<Input, Output>>(args, stream);
    *wanted = gemm_workspace_bytes<GemmProblem<Input, Output>>(args);
    return {};
}

} // namespace

/// Returns null, or why the call failed. With `wanted`, only reports the workspace that it wants.
/// `dtype` is PyTorch's name for the type of A and B. fp32 is multiplied as tf32, and gives fp32.
extern "C" const char* ck_tile_gemm(const char* dtype, const void* a, const void* b, void* c,
                                    long_index_t m, long_index_t n, long_index_t k, void* workspace,
                                    std::size_t bytes, std::size_t* wanted,
                                    runtime::stream_t stream) {
    const GemmArgs args{.m = m,
                        .n = n,
                        .k = k,
                        .a = {a},
                        .b = {.data = b, .layout = gemm_layout::column_major},
                        .c = {c},
                        .workspace = {workspace, bytes}};
    const std::string_view name = dtype;
    auto* run = multiply<bf16_t, bf16_t>;
    if (name == "torch.float32") run = multiply<tf32_t, float>;
    if (name == "torch.float8_e4m3fn") run = multiply<fp8_ocp_t, bf16_t>;
    if (name == "torch.float8_e4m3fnuz") run = multiply<fp8_fnuz_t, bf16_t>;
    thread_local status outcome;
    outcome = run(args, wanted, stream);
    return outcome.ok() ? nullptr : outcome.message();
}
