#include "attention_kernels.hpp"

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/dropout_mask.hpp"

namespace ck_tile::python {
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
    [[maybe_unused]] static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const array<Output, 3>& outputs, index_t batch) const {
        let_next_kernel_start();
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

/// A thread for each of the caller's sequences.
struct LocateKeys {
    static constexpr index_t kBlockSize = 256;

    CK_TILE_DEVICE void operator()(const KeyRanges& ranges) const {
        const index_t batch = blockIdx.x * kBlockSize + threadIdx.x, rows = ranges.shape.seqlen_k;
        if (batch >= ranges.shape.batch) return;
        const index_t slot = ranges.slots.slot(batch), first = ranges.first[batch];
        const index_t skipped = min(max(first, 0), rows);
        index_t length = slot < 0 ? 0 : max(ranges.ends.sequence(batch, rows).length - skipped, 0);
        const bool has_slot = slot >= 0 && slot < ranges.slots.entries;
        // A length past the longest makes the attention call fill the sequence with NaN.
        if (slot >= 0 &&
            (!ranges.ends.fits(batch, rows) || (length > 0 && (first < 0 || !has_slot))))
            length = rows + 1;

        const index_t at = ranges.has_spacers() ? 2 * batch : batch;
        ranges.key_starts()[at] = has_slot ? slot * ranges.rows_apart + skipped : 0;
        ranges.key_counts()[at] = length;
        if (batch == 0) ranges.key_starts()[ranges.sequences()] = ranges.total_rows;
        if (!ranges.has_spacers()) return;
        ranges.key_starts()[at + 1] = ranges.total_rows;
        ranges.key_counts()[at + 1] = 0;
        if (batch == 0) ranges.query_starts()[0] = 0;
        ranges.query_starts()[at + 1] = (batch + 1) * ranges.shape.seqlen_q;
        ranges.query_starts()[at + 2] = (batch + 1) * ranges.shape.seqlen_q;
    }
};

/// A block takes rows in turn.
struct WriteDropoutMask {
    static constexpr index_t kBlockSize = 256;

    CK_TILE_DEVICE void operator()(const FmhaDropout& dropout, const FmhaShape& shape,
                                   long_index_t rows, bool* kept) const {
        for (long_index_t row = blockIdx.x; row < rows; row += gridDim.x) {
            const long_index_t matrix = row / shape.seqlen_q;
            const FmhaDropoutMask mask(dropout.threshold(), dropout.load_seed(),
                                       dropout.load_offset(), matrix / shape.heads,
                                       matrix % shape.heads);
            for (index_t key = threadIdx.x; key < shape.seqlen_k; key += kBlockSize)
                kept[row * shape.seqlen_k + key] = mask.keeps(row % shape.seqlen_q, key);
        }
    }
};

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

status locate_keys(const KeyRanges& ranges, runtime::stream_t stream) {
    const FmhaShape& shape = ranges.shape;
    CK_TILE_REQUIRE(long_index_t{shape.batch} * max(shape.seqlen_q, 1) < 1 << 29,
                    "with left padding, batch * seqlen_q must be under 2^29");
    constexpr index_t threads = LocateKeys::kBlockSize;
    return make_kernel(LocateKeys{}, (shape.batch + threads - 1) / threads, threads, 0, ranges)
        .enqueue(stream);
}

status write_dropout_mask(const FmhaDropout& dropout, const FmhaShape& shape, bool* kept,
                          runtime::stream_t stream) {
    if (kept == nullptr) return {};
    const long_index_t rows = long_index_t{shape.batch} * shape.heads * shape.seqlen_q;
    return make_kernel(WriteDropoutMask{}, static_cast<index_t>(min<long_index_t>(rows, 1 << 16)),
                       WriteDropoutMask::kBlockSize, 0, dropout, shape, rows, kept)
        .enqueue(stream);
}

} // namespace ck_tile::python
