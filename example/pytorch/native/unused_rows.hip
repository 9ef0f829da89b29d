#include "pytorch/native/unused_rows.hpp"

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/host/launch.hpp"

using namespace ck_tile;

namespace {

/// An output whose sequences lie end to end.
struct Output {
    FmhaOutput tensor{};
    FmhaLengths lengths{};
    index_t heads = 0, columns = 0, element_bytes = 0;
    uint32_t bits = 0; ///< Of each element.
};

/// Writes the rows before the first sequence and after the last. Whatever `cu_seqlens` holds, each
/// row between those is in some sequence. The lengths are read on the device, so a captured graph
/// follows them, and blocks with no row to write end at once.
struct FillUnusedRows {
    static constexpr index_t kBlockSize = 256;

    CK_TILE_DEVICE void operator()(const array<Output, 3>& outputs, index_t batch) const {
        CK_TILE_UNROLL
        for (index_t i = 0; i < 3; ++i) fill(outputs[i], batch);
    }

    CK_TILE_DEVICE static void fill(const Output& out, index_t batch) {
        if (out.tensor.data == nullptr || out.lengths.cu_seqlens == nullptr) return;
        const index_t rows = out.lengths.total_rows;
        const index_t first = min(max(out.lengths.cu_seqlens[0], 0), rows);
        const index_t used = min(max(out.lengths.cu_seqlens[batch], first), rows) - first;
        for (long_index_t unused = blockIdx.x; unused < rows - used; unused += gridDim.x) {
            const auto row = static_cast<index_t>(unused < first ? unused : unused + used);
            for (index_t i = threadIdx.x; i < out.heads * out.columns; i += kBlockSize) {
                const long_index_t at =
                    out.tensor.strides.offset(0, i / out.columns, row) + i % out.columns;
                if (out.element_bytes == 4)
                    static_cast<uint32_t*>(out.tensor.data)[at] = out.bits;
                else if (out.element_bytes == 2)
                    static_cast<uint16_t*>(out.tensor.data)[at] = static_cast<uint16_t>(out.bits);
                else
                    static_cast<uint8_t*>(out.tensor.data)[at] = static_cast<uint8_t>(out.bits);
            }
        }
    }
};

status enqueue(const array<Output, 3>& outputs, index_t batch, runtime::stream_t stream) {
    constexpr index_t most_blocks = 1024;
    index_t blocks = 0;
    for (const Output& out : outputs)
        if (out.lengths.cu_seqlens != nullptr)
            blocks = max(blocks, min(out.lengths.total_rows, most_blocks));
    if (blocks == 0) return {};
    return make_kernel(FillUnusedRows{}, blocks, FillUnusedRows::kBlockSize, 0, outputs, batch)
        .enqueue(stream);
}

} // namespace

status fill_unused_rows(const FmhaFwdArgs& args, runtime::stream_t stream) {
    constexpr uint32_t minus_infinity = 0xff800000;
    const FmhaShape& shape = args.shape;
    const FmhaOutput lse{args.lse.data, {.head = args.lse.head_stride, .row = 1}};
    return enqueue(
        {Output{args.o, args.queries, shape.heads, shape.head_dim_v, size_of(args.output_type)},
         Output{lse, args.queries, shape.heads, 1, sizeof(float), minus_infinity}, Output{}},
        shape.batch, stream);
}

status fill_unused_rows(const FmhaBwdArgs& args, runtime::stream_t stream) {
    const FmhaFwdArgs& forward = args.forward;
    const FmhaShape& shape = forward.shape;
    const index_t bytes = size_of(forward.type);
    return enqueue({Output{args.d_q, forward.queries, shape.heads, shape.head_dim, bytes},
                    Output{args.d_k, forward.keys, shape.heads_k, shape.head_dim, bytes},
                    Output{args.d_v, forward.keys, shape.heads_k, shape.head_dim_v, bytes}},
                   shape.batch, stream);
}
