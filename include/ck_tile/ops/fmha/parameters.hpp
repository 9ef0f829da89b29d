// The parts of an attention call. Kernels take them as they are. Every pointer is a device pointer.
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

namespace ck_tile {

/// The sizes of a call. Query head `h` reads key and value head `h / (heads / heads_k)`.
struct FmhaShape {
    index_t batch = 1;
    index_t heads = 1;
    index_t heads_k = heads;
    index_t seqlen_q = 0;        ///< The longest, where lengths vary.
    index_t seqlen_k = seqlen_q; ///< The longest, where lengths vary.
    index_t head_dim = 0;
    index_t head_dim_v = head_dim;

    /// Query heads that share one key and value head.
    CK_TILE_HOST_DEVICE constexpr index_t group_size() const { return heads / heads_k; }
};

/// The strides, in elements, of a tensor indexed [batch, head, row, column].
struct FmhaStrides {
    long_index_t batch = 0;
    long_index_t head = 0;
    long_index_t row = 0;
    long_index_t column = 1; ///< Only V may have another value, and then `row` must be 1.

    /// Dense, stored as [batch, head, row, column].
    static constexpr FmhaStrides bhsd(long_index_t heads, long_index_t rows, long_index_t columns) {
        return {heads * rows * columns, rows * columns, columns};
    }
    /// Dense, stored as [batch, row, head, column].
    static constexpr FmhaStrides bshd(long_index_t heads, long_index_t rows, long_index_t columns) {
        return {rows * heads * columns, columns, heads * columns};
    }

    CK_TILE_HOST_DEVICE constexpr long_index_t offset(index_t b, index_t h, index_t r = 0) const {
        return b * batch + h * head + r * row;
    }
};

/// A tensor that is read. A stride of 0 repeats it along that dimension.
struct FmhaInput {
    const void* data = nullptr;
    FmhaStrides strides{};
};

/// A tensor that is written.
struct FmhaOutput {
    void* data = nullptr;
    FmhaStrides strides{};
};

/// One `float` for each query row. The rows of a head are adjacent.
template <class Float>
struct FmhaRowValues {
    Float* data = nullptr;
    long_index_t batch_stride = 0;
    long_index_t head_stride = 0;

    CK_TILE_HOST_DEVICE constexpr long_index_t offset(index_t b, index_t h, index_t r = 0) const {
        return b * batch_stride + h * head_stride + r;
    }
};

/// One `float` for each head, or for each batch and head. With `head_stride = 0`, one for all.
struct FmhaHeadValues {
    const float* data = nullptr;
    long_index_t batch_stride = 0;
    long_index_t head_stride = 1;

    CK_TILE_HOST_DEVICE constexpr float value_or(float absent, index_t b, index_t h) const {
        return data != nullptr ? data[b * batch_stride + h * head_stride] : absent;
    }
};

/// Where one sequence lies: at rows [first_row, first_row + length) of `batch`.
struct FmhaSequence {
    index_t batch;
    index_t first_row;
    index_t length;
};

/// Lengths that vary by batch. They are read on the device, so a captured graph follows them.
/// Rows outside every sequence may hold anything, NaN included, and are not written. A negative
/// length is an empty sequence.
struct FmhaLengths {
    /// [batch + 1]: the sequences lie end to end and start at these rows. Their tensors then have
    /// no batch dimension.
    const std::int32_t* cu_seqlens = nullptr;
    index_t total_rows = 0; ///< With `cu_seqlens`: the rows that those tensors have.
    /// [batch]: how many of each sequence's rows are in use.
    const std::int32_t* used = nullptr;
    index_t appended = 0; ///< Added to each of `used`: the rows that `fmha_append_kv` just wrote.

    CK_TILE_HOST_DEVICE constexpr bool vary() const {
        return cu_seqlens != nullptr || used != nullptr;
    }

    /// As much of sequence `b` as its tensor holds, and at most `longest` rows.
    CK_TILE_HOST_DEVICE constexpr FmhaSequence sequence(index_t b, index_t longest) const {
        FmhaSequence found{b, 0, longest};
        if (cu_seqlens != nullptr) {
            const index_t first = within(cu_seqlens[b], total_rows);
            found = {0, first, within(within(cu_seqlens[b + 1], total_rows) - first, longest)};
        }
        if (used != nullptr) found.length = within(rows_in_use(b), found.length);
        return found;
    }

    /// Whether `sequence` gives all the rows that device memory says sequence `b` has.
    CK_TILE_HOST_DEVICE constexpr bool fits(index_t b, index_t longest) const {
        long_index_t stated = longest;
        if (cu_seqlens != nullptr) stated = long_index_t{cu_seqlens[b + 1]} - cu_seqlens[b];
        if (used != nullptr) stated = rows_in_use(b);
        const bool starts_outside = cu_seqlens != nullptr && cu_seqlens[b] < 0;
        return stated <= (starts_outside ? 0 : sequence(b, longest).length);
    }

private:
    CK_TILE_HOST_DEVICE constexpr index_t rows_in_use(index_t b) const {
        // No sequence has 2^30 rows, so the limit only keeps the sum from wrapping.
        return used[b] < 0 ? 0 : within(used[b], 1 << 30) + appended;
    }
    CK_TILE_HOST_DEVICE static constexpr index_t within(index_t x, index_t most) {
        return x < 0 ? 0 : x > most ? most : x;
    }
};

/// The corner of the score matrix through which its diagonal runs.
enum class fmha_corner { bottom_right, top_left };

/// Query `i` sees key `j` when `c - left <= j <= c + right`, `c` being its key on the diagonal.
struct FmhaMask {
    index_t left = -1;  ///< -1 leaves this side open.
    index_t right = -1; ///< -1 leaves this side open.
    fmha_corner corner = fmha_corner::bottom_right;

    CK_TILE_HOST_DEVICE static constexpr FmhaMask
    causal(fmha_corner corner = fmha_corner::bottom_right) {
        return {.right = 0, .corner = corner};
    }

    CK_TILE_HOST_DEVICE constexpr bool enabled() const { return left >= 0 || right >= 0; }

    /// `c - i` in a sequence of these lengths.
    CK_TILE_HOST_DEVICE constexpr index_t diagonal(index_t seqlen_q, index_t seqlen_k) const {
        return corner == fmha_corner::top_left ? 0 : seqlen_k - seqlen_q;
    }
};

/// How `q . k` becomes a score, in the order of the members. A variant's own score function comes
/// after the soft cap.
struct FmhaScores {
    float scale = 0;    ///< 0 means 1 / sqrt(head_dim). It may be negative.
    float soft_cap = 0; ///< The score becomes `soft_cap * tanh(score / soft_cap)`. 0 is off.
    /// Added. [batch, head, query, key], by position within the sequence, of Q's type (fp32 where
    /// that is fp8). It needs no alignment and may hold -inf.
    FmhaInput bias{};
    /// `slope * |j - c|` is subtracted, `c` being the query's key on the mask's diagonal.
    FmhaHeadValues alibi_slopes{};
    /// [heads]: a score with no value, which joins every row's softmax denominator and LSE.
    const float* sinks = nullptr;
};

/// Dropout on the probabilities. docs/attention.md defines the mask.
struct FmhaDropout {
    float probability = 0; ///< In [0, 1).
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;
    const std::uint64_t* seed_pointer = nullptr;   ///< What it points to is added to `seed`.
    const std::uint64_t* offset_pointer = nullptr; ///< What it points to is added to `offset`.

    CK_TILE_HOST_DEVICE constexpr bool enabled() const { return probability > 0; }

    /// The probability in units of 2^-32.
    CK_TILE_HOST_DEVICE constexpr std::uint32_t threshold() const {
        return static_cast<std::uint32_t>(probability * 0x1p32F);
    }
    /// The factor on a kept probability: one over the keep rate.
    CK_TILE_HOST_DEVICE constexpr float rescale() const { return 1 / (1 - probability); }
    CK_TILE_HOST_DEVICE constexpr std::uint64_t load_seed() const {
        return seed + (seed_pointer != nullptr ? *seed_pointer : 0);
    }
    CK_TILE_HOST_DEVICE constexpr std::uint64_t load_offset() const {
        return offset + (offset_pointer != nullptr ? *offset_pointer : 0);
    }
};

/// K and V kept in a cache, whose first dimension counts slots or pages instead of batches.
struct FmhaKvCache {
    index_t entries = 0; ///< The length of that first dimension.
    /// [batch]: the slot of each sequence or, with paging, its row of the page table. A negative
    /// slot is an empty sequence.
    const std::int32_t* batch_index = nullptr;
    /// Key `j` is row `j % page_size` of page `page_table[slot * page_table_stride + j /
    /// page_size]`. An entry is followed only if some query sees a key of its page.
    ///
    /// With the keys' `cu_seqlens` it is a flat list, of pages of one row, and has no stride: key
    /// `j` of sequence `b` is row `page_table[cu_seqlens[b] + j]`.
    const std::int32_t* page_table = nullptr;
    long_index_t page_table_stride = 0;
    index_t page_size = 0;       ///< Rows in a page.
    index_t page_table_rows = 0; ///< With `batch_index`: slots from this one on do not exist.

    CK_TILE_HOST_DEVICE constexpr bool paged() const { return page_table != nullptr; }
    CK_TILE_HOST_DEVICE constexpr index_t slot(index_t b) const {
        return batch_index != nullptr ? batch_index[b] : b;
    }
    CK_TILE_HOST_DEVICE constexpr bool has_slot(index_t slot) const {
        const index_t slots = paged() ? page_table_rows : entries;
        return slot >= 0 && (slot < slots || slots == 0);
    }
    /// The entries for a sequence's keys, whose `batch` is their slot.
    CK_TILE_HOST_DEVICE constexpr const std::int32_t* pages_of(const FmhaSequence& keys) const {
        return page_table + keys.batch * page_table_stride + keys.first_row;
    }
    CK_TILE_HOST_DEVICE constexpr bool has_page(index_t page) const {
        return page >= 0 && page < entries;
    }
};

/// The scales of fp8 tensors: an element means its stored value times its head's scale, or 1.
struct FmhaScales {
    FmhaHeadValues q{};
    FmhaHeadValues k{}; ///< Indexed by key and value head.
    FmhaHeadValues v{}; ///< Indexed by key and value head.
    FmhaHeadValues o{}; ///< For fp8 output only.
};

/// Rotary position embedding of the first `dim` columns.
struct FmhaRotary {
    index_t dim = 0;           ///< Even. 0 is off.
    bool interleaved = false;  ///< Column 2i pairs with 2i + 1; otherwise i pairs with i + dim / 2.
    const void* cos = nullptr; ///< [positions, dim / 2], of the tensors' type.
    const void* sin = nullptr;
    index_t positions = 0;
    long_index_t row_stride = dim / 2;
};

} // namespace ck_tile
