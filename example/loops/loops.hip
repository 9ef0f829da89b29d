// Runs one default kernel once on random data, for script/count_loops.py and estimate_loops.py.
// Usage: loops KERNEL WIDTH LENGTH, where the kernel's main loop runs along LENGTH. It prints the
// call's useful FLOPs, or for decode the bytes of K and V.
//
// -DLOOPS='"gemm forward"' compiles only those kernels.
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/fmha.hpp"
#include "ck_tile/ops/gemm.hpp"

#include <cstdio>
#include <random>
#include <string>
#include <string_view>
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

template <class T, class ALayout = Rows, class BLayout = Columns>
status multiply(index_t width, index_t k) {
    const DeviceMem a = random_tensor<T>(width * k), b = random_tensor<T>(width * k);
    const DeviceMem c(sizeof(bf16_t) * width * width);
    std::printf("%.0f\n", 2.0 * width * width * k);
    const GemmInstances instances =
        gemm_instances<GemmProblem<T, bf16_t, ALayout, BLayout>, GemmConfig{},
                       GemmConfig{.widens_first = true}>();
    GemmArgs args{.m = width,
                  .n = width,
                  .k = k,
                  .a = {a.GetDeviceBuffer(), data_type_of<T>, ALayout::value},
                  .b = {b.GetDeviceBuffer(), data_type_of<T>, BLayout::value},
                  .c = {c.GetDeviceBuffer(), data_type::bf16}};
    const std::size_t bytes = gemm_workspace_bytes(args, instances);
    const DeviceMem workspace(bytes);
    args.workspace = {workspace.GetDeviceBuffer(), bytes};
    return gemm(args, instances);
}

/// Both operands have scales, which are adjacent along M and N.
template <class Inputs>
status multiply_scaled(index_t width, index_t k) {
    using Scale = typename Inputs::A::Scale;
    constexpr data_type type = data_type_of<typename Inputs::A::Element>;
    const index_t bytes = width * k / values_in(type);
    const DeviceMem a = random_tensor<fp8_t>(bytes), b = random_tensor<fp8_t>(bytes);
    const DeviceMem scales(std::vector<Scale>(bytes, Scale{127})),
        c(sizeof(bf16_t) * width * width);
    const auto operand = [&](const DeviceMem& values, gemm_layout layout, index_t block_mn) {
        return GemmInput{.data = values.GetDeviceBuffer(),
                         .type = type,
                         .layout = layout,
                         .scales = {scales.GetDeviceBuffer(), data_type_of<Scale>, block_mn,
                                    Inputs::A::block_k, 1, width}};
    };
    std::printf("%.0f\n", 2.0 * width * width * k);
    return gemm<GemmProblem<Inputs, bf16_t>,
                GemmConfig{.scale_words = std::is_same_v<Scale, e8m0_t>}, GemmConfig{}>(
        {.m = width,
         .n = width,
         .k = k,
         .a = operand(a, Rows::value, Inputs::A::block_mn),
         .b = operand(b, Columns::value, Inputs::B::block_mn),
         .c = {c.GetDeviceBuffer(), data_type::bf16}});
}

enum class pass { forward, backward, decode };

/// What an attention call has beside the features of its problem.
enum class layout {
    dense,
    causal,  ///< LENGTH queries and keys, in WIDTH heads.
    grouped, ///< Four query heads share each key head.
    packed,  ///< Two sequences end to end. Along LENGTH, neither is a whole number of tiles.
};

/// WIDTH counts the queries forward, the keys backward, and in decode the key heads.
FmhaShape shape_of(pass which, layout kind, index_t width, index_t length) {
    if (which == pass::decode)
        return {.heads = 4 * width, .heads_k = width, .seqlen_q = 1, .seqlen_k = length};
    if (kind == layout::causal) return {.heads = width, .seqlen_q = length};
    const bool is_forward = which == pass::forward;
    return {.heads = kind == layout::grouped ? 4 : 1,
            .heads_k = 1,
            .seqlen_q = is_forward ? width : length,
            .seqlen_k = is_forward ? length : width};
}

/// Pages hold 16 keys, and lie in reverse order.
template <pass Pass, FmhaFeatures Features = {}, index_t HeadDim = 128, index_t HeadDimV = HeadDim,
          class T = bf16_t>
status attend(index_t width, index_t length, layout kind = layout::dense) {
    using Problem = FmhaProblem<T, HeadDim, HeadDimV, Features>;
    constexpr index_t page_size = 16;
    FmhaShape shape = shape_of(Pass, kind, width, length);
    if (Features.v_in_k) shape.heads = 16 * width;
    shape.head_dim = HeadDim;
    shape.head_dim_v = HeadDimV;
    const index_t heads = shape.heads, heads_k = shape.heads_k, queries = shape.seqlen_q,
                  keys = shape.seqlen_k, pages = integer_divide_ceil(keys, page_size);
    const index_t q_rows = heads * queries, k_rows = heads_k * pages * page_size;
    CK_TILE_REQUIRE(max(q_rows, k_rows) <= 1 << 20, "WIDTH and LENGTH make over 2^20 rows");

    const DeviceMem q = random_tensor<T>(q_rows * HeadDim), k = random_tensor<T>(k_rows * HeadDim),
                    v = random_tensor<T>(k_rows * HeadDimV);
    const DeviceMem o(sizeof(bf16_t) * q_rows * HeadDimV), lse(sizeof(float) * q_rows);
    const index_t cache_rows = Features.paged ? page_size : keys;
    FmhaFwdArgs forward{
        .type = data_type_of<T>,
        .output_type = data_type::bf16,
        .shape = shape,
        .q = {q.GetDeviceBuffer(), FmhaStrides::bhsd(heads, queries, HeadDim)},
        .k = {k.GetDeviceBuffer(), FmhaStrides::bhsd(heads_k, cache_rows, HeadDim)},
        .v = {v.GetDeviceBuffer(), FmhaStrides::bhsd(heads_k, cache_rows, HeadDimV)},
        .o = {o.GetDeviceBuffer(), FmhaStrides::bhsd(heads, queries, HeadDimV)},
        .lse = {lse.GetDeviceBuffer<float>(), 0, queries},
        .mask = kind == layout::causal ? FmhaMask::causal() : FmhaMask{},
        .scores = {.soft_cap = Features.soft_cap ? 30.0F : 0},
        .dropout = {.probability = Features.dropout ? 0.1F : 0},
        .splits = 1};
    if (Features.v_in_k) forward.v = forward.k;
    double scores = 1.0 * q_rows * (kind == layout::causal ? (keys + 1) / 2.0 : keys);

    std::vector<std::int32_t> order(pages);
    for (index_t i = 0; i < pages; ++i) order[i] = pages - 1 - i;
    const DeviceMem table(order);
    if (Features.paged)
        forward.cache = {.entries = pages,
                         .page_table = table.GetDeviceBuffer<std::int32_t>(),
                         .page_table_stride = pages,
                         .page_size = page_size};

    const index_t ragged = length / 2 + min(length / 2, 19);
    const index_t first_queries = Pass == pass::forward ? queries - queries / 2 : ragged,
                  first_keys = Pass == pass::forward ? ragged : keys - keys / 2;
    const DeviceMem query_starts(std::vector<std::int32_t>{0, first_queries, queries}),
        key_starts(std::vector<std::int32_t>{0, first_keys, keys});
    if (kind == layout::packed) {
        forward.shape.batch = 2;
        forward.shape.seqlen_q = first_queries;
        forward.shape.seqlen_k = first_keys;
        forward.queries = {query_starts.GetDeviceBuffer<std::int32_t>(), queries};
        forward.keys = {key_starts.GetDeviceBuffer<std::int32_t>(), keys};
        scores = first_queries * first_keys + (queries - first_queries) * (keys - first_keys);
    }

    std::printf("%.0f\n", Pass == pass::decode    ? 1.0 * sizeof(T) * k_rows *
                                                        (HeadDim + (Features.v_in_k ? 0 : HeadDimV))
                          : Pass == pass::forward ? scores * 2 * (HeadDim + HeadDimV)
                                                  : scores * 2 * (3 * HeadDim + 2 * HeadDimV));
    CK_TILE_RETURN_IF_FAILED(fmha_fwd<Problem>(forward));
    if constexpr (Pass == pass::backward) {
        const DeviceMem d_o = random_tensor<T>(q_rows * HeadDimV), d_q(q.GetBufferSize()),
                        d_k(k.GetBufferSize()), d_v(v.GetBufferSize());
        FmhaBwdArgs backward{.forward = forward,
                             .d_o = {d_o.GetDeviceBuffer(), forward.o.strides},
                             .d_q = {d_q.GetDeviceBuffer(), forward.q.strides},
                             .d_k = {d_k.GetDeviceBuffer(), forward.k.strides},
                             .d_v = {d_v.GetDeviceBuffer(), forward.v.strides}};
        const DeviceMem workspace(fmha_bwd_workspace_bytes<Problem>(backward));
        backward.workspace = {workspace.GetDeviceBuffer(), workspace.GetBufferSize()};
        return fmha_bwd<Problem>(backward);
    }
    return {};
}

constexpr bool is_compiled([[maybe_unused]] std::string_view kernel) {
#ifdef LOOPS
    for (std::string_view rest = LOOPS " "; !rest.empty(); rest.remove_prefix(rest.find(' ') + 1))
        if (rest.substr(0, rest.find(' ')) == kernel) return true;
    return false;
#else
    return true;
#endif
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity): it is a table
status run(const std::string& kernel, index_t width, index_t length) {
    CK_TILE_REQUIRE(min(width, length) > 0 && max(width, length) <= 16384,
                    "WIDTH and LENGTH must be from 1 to 16384");
    using enum pass;
    constexpr FmhaFeatures plain{}, paged{.paged = true}, capped{.soft_cap = true},
        dropping{.dropout = true};
#define LOOP(name, ...)                                                                            \
    if constexpr (is_compiled(#name))                                                              \
        if (kernel == #name) return __VA_ARGS__
    LOOP(gemm, multiply<bf16_t>(width, length));
    LOOP(gemm_rr, multiply<bf16_t, Rows, Rows>(width, length));
    LOOP(gemm_cc, multiply<bf16_t, Columns, Columns>(width, length));
    LOOP(gemm_cr, multiply<bf16_t, Columns, Rows>(width, length));
    LOOP(gemm_fp8, multiply<fp8_t>(width, length));
    LOOP(gemm_bf8, multiply<bf8_t>(width, length));
    LOOP(block_fp8, multiply_scaled<BlockScaledInputs<fp8_t>>(width, length));
    LOOP(block_ocp_fp8, multiply_scaled<BlockScaledInputs<fp8_ocp_t>>(width, length));
    LOOP(mxfp8, multiply_scaled<MicroscaledInputs<fp8_ocp_t>>(width, length));
    LOOP(mxfp4, multiply_scaled<MicroscaledInputs<pk_fp4_t>>(width, length));
    LOOP(forward, attend<forward>(width, length));
    LOOP(forward_causal, attend<forward>(width, length, layout::causal));
    LOOP(forward_grouped, attend<forward>(width, length, layout::grouped));
    LOOP(forward_packed, attend<forward>(width, length, layout::packed));
    LOOP(forward_paged, attend<forward, paged>(width, length));
    LOOP(forward_d64, attend<forward, plain, 64>(width, length));
    LOOP(forward_d192, attend<forward, plain, 192, 128>(width, length));
    LOOP(forward_d256, attend<forward, plain, 256>(width, length));
    LOOP(forward_fp8, attend<forward, plain, 128, 128, fp8_t>(width, length));
    LOOP(forward_capped, attend<forward, capped>(width, length));
    LOOP(forward_dropout, attend<forward, dropping>(width, length));
    LOOP(backward, attend<backward>(width, length));
    LOOP(backward_causal, attend<backward>(width, length, layout::causal));
    LOOP(backward_grouped, attend<backward>(width, length, layout::grouped));
    LOOP(backward_packed, attend<backward>(width, length, layout::packed));
    LOOP(backward_d64, attend<backward, plain, 64>(width, length));
    LOOP(backward_d192, attend<backward, plain, 192, 128>(width, length));
    LOOP(backward_d256, attend<backward, plain, 256>(width, length));
    LOOP(backward_capped, attend<backward, capped>(width, length));
    LOOP(backward_dropout, attend<backward, dropping>(width, length));
    LOOP(decode, attend<decode>(width, length));
    LOOP(decode_paged, attend<decode, paged>(width, length));
    constexpr FmhaFeatures latent{.paged = true, .v_in_k = true};
    LOOP(decode_mla, attend<decode, latent, 576, 512>(width, length));
#undef LOOP
    return {status_code::invalid_argument, "KERNEL '%s' is unknown, or not among LOOPS",
            kernel.c_str()};
}

} // namespace

int main(int argc, char** argv) {
    const status outcome =
        argc == 4 ? run(argv[1], std::stoi(argv[2]), std::stoi(argv[3]))
                  : status{status_code::invalid_argument, "usage: loops KERNEL WIDTH LENGTH"};
    if (!outcome.ok()) std::fprintf(stderr, "%s\n", outcome.message());
    return outcome.ok() ? 0 : 1;
}
