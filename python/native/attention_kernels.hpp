// The small kernels that PyTorch's and flash-attention's conventions need around an attention call.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"

namespace ck_tile::python {

/// Fills the rows before the first sequence and after the last, which attention leaves alone. O
/// gets 0 and LSE -inf, as a row without keys does. Without `cu_seqlens` nothing is launched.
status fill_unused_rows(const FmhaFwdArgs& args, runtime::stream_t stream);

/// The same with zeros in dQ, dK and dV.
status fill_unused_rows(const FmhaBwdArgs& args, runtime::stream_t stream);

/// A range of keys in each batch or cache slot, to be turned into sequences that lie end to end.
///
/// Such a sequence must end before the next one starts, and slots come in any order. So with slots,
/// a spacer without queries or keys follows each sequence, and starts at the last row.
struct KeyRanges {
    FmhaShape shape;
    const std::int32_t* first; ///< [batch]
    FmhaLengths ends;
    FmhaKvCache slots;
    index_t rows_apart; ///< From one slot to the next.
    index_t total_rows;
    std::int32_t* results = nullptr; ///< Device memory of `result_bytes`.

    CK_TILE_HOST_DEVICE bool has_spacers() const { return slots.batch_index != nullptr; }
    CK_TILE_HOST_DEVICE index_t sequences() const { return shape.batch * (has_spacers() ? 2 : 1); }
    CK_TILE_HOST_DEVICE std::int32_t* key_starts() const { return results; }
    CK_TILE_HOST_DEVICE std::int32_t* key_counts() const { return results + sequences() + 1; }
    CK_TILE_HOST_DEVICE std::int32_t* query_starts() const { return key_counts() + sequences(); }
    std::size_t result_bytes() const { return (6 * std::size_t{1} * shape.batch + 2) * 4; }

    FmhaLengths keys() const { return {key_starts(), total_rows, key_counts()}; }
    /// Only with spacers.
    FmhaLengths queries() const { return {query_starts(), shape.batch * shape.seqlen_q}; }
};

/// Writes the lengths that `ranges.keys()` and `ranges.queries()` point to.
status locate_keys(const KeyRanges& ranges, runtime::stream_t stream);

/// Writes whether each of [batch, heads, seqlen_q, seqlen_k] probabilities is kept.
status write_dropout_mask(const FmhaDropout& dropout, const FmhaShape& shape, bool* kept,
                          runtime::stream_t stream);

} // namespace ck_tile::python
