// Runs one default kernel once on random data, for script/count_loops.py to count its instructions.
// Usage: loops KERNEL WIDTH LENGTH, where the kernel's main loop runs along LENGTH.
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/fmha.hpp"
#include "ck_tile/ops/gemm.hpp"

#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace {

using namespace ck_tile;
using Rows = tensor_layout::gemm::RowMajor;
using Columns = tensor_layout::gemm::ColumnMajor;

template <class T>
DeviceMem random_tensor(index_t count) {
    static std::mt19937 generator(1); // NOLINT(bugprone-random-generator-seed): counts must repeat
    std::normal_distribution<float> normal;
    std::vector<T> values(count);
    for (T& value : values) value = type_convert<T>(normal(generator));
    return DeviceMem(values);
}

template <class T, class ALayout, class BLayout>
status multiply(index_t width, index_t k) {
    const DeviceMem a = random_tensor<T>(width * k), b = random_tensor<T>(width * k);
    const DeviceMem c(sizeof(bf16_t) * width * width);
    return gemm<GemmProblem<T, bf16_t, ALayout, BLayout>, GemmConfig{}>(
        {.m = width,
         .n = width,
         .k = k,
         .a = {a.GetDeviceBuffer(), data_type_of<T>, ALayout::value},
         .b = {b.GetDeviceBuffer(), data_type_of<T>, BLayout::value},
         .c = {c.GetDeviceBuffer(), data_type::bf16}});
}

template <bool Drops>
status attend(index_t queries, index_t keys, bool differentiates) {
    using Problem = FmhaProblem<bf16_t, 128, 128, FmhaFeatures{.dropout = Drops}>;
    constexpr index_t heads = 2, head_dim = 128;
    const auto tensor = [](index_t rows) { return random_tensor<bf16_t>(heads * rows * head_dim); };
    const DeviceMem q = tensor(queries), o = tensor(queries), d_o = tensor(queries),
                    d_q = tensor(queries);
    const DeviceMem k = tensor(keys), v = tensor(keys), d_k = tensor(keys), d_v = tensor(keys);
    const DeviceMem lse(sizeof(float) * heads * queries);
    const auto like_q = FmhaStrides::bhsd(heads, queries, head_dim),
               like_k = FmhaStrides::bhsd(heads, keys, head_dim);
    const FmhaFwdArgs forward{
        .shape = {.heads = heads, .seqlen_q = queries, .seqlen_k = keys, .head_dim = head_dim},
        .q = {q.GetDeviceBuffer(), like_q},
        .k = {k.GetDeviceBuffer(), like_k},
        .v = {v.GetDeviceBuffer(), like_k},
        .o = {o.GetDeviceBuffer(), like_q},
        .lse = {lse.GetDeviceBuffer<float>(), 0, queries},
        .dropout = {.probability = Drops ? 0.1F : 0},
        .splits = 1};
    CK_TILE_RETURN_IF_FAILED(fmha_fwd<Problem>(forward));
    if (!differentiates) return {};

    FmhaBwdArgs backward{.forward = forward,
                         .d_o = {d_o.GetDeviceBuffer(), like_q},
                         .d_q = {d_q.GetDeviceBuffer(), like_q},
                         .d_k = {d_k.GetDeviceBuffer(), like_k},
                         .d_v = {d_v.GetDeviceBuffer(), like_k}};
    const DeviceMem workspace(fmha_bwd_workspace_bytes<Problem>(backward));
    backward.workspace = {workspace.GetDeviceBuffer(), workspace.GetBufferSize()};
    return fmha_bwd<Problem>(backward);
}

/// The forward pass over a cache of pages of 16 keys, which lie in reverse order.
status attend_to_pages(index_t queries, index_t keys) {
    constexpr index_t heads = 2, head_dim = 128, page_size = 16;
    const index_t pages = integer_divide_ceil(keys, page_size);
    const auto tensor = [](index_t rows) { return random_tensor<bf16_t>(heads * rows * head_dim); };
    const DeviceMem q = tensor(queries), o = tensor(queries);
    const DeviceMem k = tensor(pages * page_size), v = tensor(pages * page_size);
    std::vector<std::int32_t> order(pages);
    for (index_t i = 0; i < pages; ++i) order[i] = pages - 1 - i;
    const DeviceMem table(order);
    const auto like_q = FmhaStrides::bhsd(heads, queries, head_dim),
               like_k = FmhaStrides::bhsd(heads, page_size, head_dim);
    return fmha_fwd<FmhaProblem<bf16_t, 128, 128, FmhaFeatures{.paged = true}>>(
        {.shape = {.heads = heads, .seqlen_q = queries, .seqlen_k = keys, .head_dim = head_dim},
         .q = {q.GetDeviceBuffer(), like_q},
         .k = {k.GetDeviceBuffer(), like_k},
         .v = {v.GetDeviceBuffer(), like_k},
         .o = {o.GetDeviceBuffer(), like_q},
         .cache = {.entries = pages,
                   .page_table = table.GetDeviceBuffer<std::int32_t>(),
                   .page_table_stride = pages,
                   .page_size = page_size},
         .splits = 1});
}

status run(const std::string& kernel, index_t width, index_t length) {
    CK_TILE_REQUIRE(min(width, length) > 0 && max(width, length) <= 16384,
                    "WIDTH and LENGTH must be from 1 to 16384");
    if (kernel == "gemm") return multiply<bf16_t, Rows, Columns>(width, length);
    if (kernel == "gemm_rr") return multiply<bf16_t, Rows, Rows>(width, length);
    if (kernel == "gemm_cc") return multiply<bf16_t, Columns, Columns>(width, length);
    if (kernel == "gemm_cr") return multiply<bf16_t, Columns, Rows>(width, length);
    if (kernel == "gemm_fp8") return multiply<fp8_t, Rows, Columns>(width, length);
    if (kernel == "forward") return attend<false>(width, length, false);
    if (kernel == "forward_dropout") return attend<true>(width, length, false);
    if (kernel == "forward_paged") return attend_to_pages(width, length);
    if (kernel == "backward") return attend<false>(length, width, true);
    if (kernel == "backward_dropout") return attend<true>(length, width, true);
    return {status_code::invalid_argument, "unknown KERNEL '%s'", kernel.c_str()};
}

} // namespace

int main(int argc, char** argv) {
    const status outcome =
        argc == 4 ? run(argv[1], std::stoi(argv[2]), std::stoi(argv[3]))
                  : status{status_code::invalid_argument, "usage: loops KERNEL WIDTH LENGTH"};
    if (!outcome.ok()) std::fprintf(stderr, "%s\n", outcome.message());
    return outcome.ok() ? 0 : 1;
}
